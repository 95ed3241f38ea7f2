#include "core/peers/terms.h"

#include "base/alloc.h"

void tess_pod_filter_add_namespace(struct tess_pod_filter *filter, const char *namespace)
{
    *TESS_APPEND(filter->namespaces, filter->namespace_count) = tess_strdup(namespace);
}

void tess_pod_filter_add_key(const struct tess_pod_filter *filter, struct tess_buffer *key)
{
    tess_selector_add_key(&filter->selector, key);
    TESS_BUFFER_ADD_VALUE(key, filter->namespace_count);
    for (size_t i = 0; i < filter->namespace_count; i++)
        tess_buffer_add_field(key, filter->namespaces[i]);
    TESS_BUFFER_ADD_VALUE(key, filter->selects_namespaces);
    tess_selector_add_key(&filter->namespace_selector, key);
}

void tess_pod_filter_copy(struct tess_pod_filter *to, const struct tess_pod_filter *from)
{
    tess_selector_copy(&to->selector, &from->selector);
    for (size_t i = 0; i < from->namespace_count; i++)
        tess_pod_filter_add_namespace(to, from->namespaces[i]);
    to->selects_namespaces = from->selects_namespaces;
    tess_selector_copy(&to->namespace_selector, &from->namespace_selector);
}

void tess_pod_filter_free(struct tess_pod_filter *filter)
{
    tess_selector_free(&filter->selector);
    tess_strings_free(filter->namespaces, filter->namespace_count);
    tess_selector_free(&filter->namespace_selector);
    *filter = (struct tess_pod_filter){ 0 };
}

void tess_peer_term_add_key(const struct tess_peer_term *term, struct tess_buffer *key)
{
    TESS_BUFFER_ADD_VALUE(key, term->kind);
    TESS_BUFFER_ADD_VALUE(key, term->weight);
    tess_pod_filter_add_key(&term->pods, key);
    tess_buffer_add_field(key, term->topology_key);
}

void tess_peer_rules_add_lasting_key(const struct tess_peer_rules *rules, struct tess_buffer *key)
{
    const uint32_t counts[] = { (uint32_t)rules->term_count, (uint32_t)rules->port_count };
    TESS_BUFFER_ADD_VALUE(key, counts);
    for (size_t i = 0; i < rules->term_count; i++)
        tess_peer_term_add_key(&rules->terms[i], key);
    for (size_t i = 0; i < rules->port_count; i++) {
        TESS_BUFFER_ADD_VALUE(key, rules->ports[i].number);
        tess_buffer_add_field(key, rules->ports[i].protocol);
        tess_buffer_add_field(key, rules->ports[i].address);
    }
}

void tess_peer_rules_copy_lasting(struct tess_peer_rules *to, const struct tess_peer_rules *from)
{
    for (size_t i = 0; i < from->term_count; i++) {
        const struct tess_peer_term *term = &from->terms[i];
        struct tess_peer_term *copy = TESS_APPEND(to->terms, to->term_count);
        *copy = (struct tess_peer_term){ term->kind, term->weight,
                                         .topology_key = tess_strdup(term->topology_key) };
        tess_pod_filter_copy(&copy->pods, &term->pods);
    }
    for (size_t i = 0; i < from->port_count; i++) {
        const struct tess_host_port *port = &from->ports[i];
        *TESS_APPEND(to->ports, to->port_count) =
            (struct tess_host_port){ port->number, tess_strdup(port->protocol),
                                     tess_strdup_optional(port->address) };
    }
}

void tess_peer_rules_add_key(const struct tess_peer_rules *rules, struct tess_buffer *key)
{
    tess_peer_rules_add_lasting_key(rules, key);
    TESS_BUFFER_ADD_VALUE(key, rules->spread_count);
    for (size_t i = 0; i < rules->spread_count; i++) {
        const struct tess_spread *spread = &rules->spreads[i];
        const int32_t numbers[] = { spread->required, spread->max_skew, spread->min_domains,
                                    spread->honours_affinity, spread->honours_taints };
        TESS_BUFFER_ADD_VALUE(key, numbers);
        tess_pod_filter_add_key(&spread->pods, key);
        tess_buffer_add_field(key, spread->topology_key);
    }
}

void tess_peer_rules_free(struct tess_peer_rules *rules)
{
    for (size_t i = 0; i < rules->term_count; i++) {
        tess_pod_filter_free(&rules->terms[i].pods);
        free(rules->terms[i].topology_key);
    }
    for (size_t i = 0; i < rules->port_count; i++) {
        free(rules->ports[i].protocol);
        free(rules->ports[i].address);
    }
    for (size_t i = 0; i < rules->spread_count; i++) {
        tess_pod_filter_free(&rules->spreads[i].pods);
        free(rules->spreads[i].topology_key);
    }
    free(rules->terms);
    free(rules->ports);
    free(rules->spreads);
    *rules = (struct tess_peer_rules){ 0 };
}

bool tess_peer_rules_await_others(const struct tess_peer_rules *rules)
{
    bool awaits = false;
    for (size_t i = 0; i < rules->term_count; i++)
        awaits |= rules->terms[i].kind == TESS_AFFINITY;
    for (size_t i = 0; i < rules->spread_count; i++)
        awaits |= rules->spreads[i].required;
    return awaits;
}
