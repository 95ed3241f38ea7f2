"""`tessera plan` on manifests with rules between pods."""

from collections import Counter

from plan_helpers import as_yaml, node, plan_of, pod, refusal, running, template, workload

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
NODES = [node(name, labels={"host": name, "zone": name[0]}) for name in ("a1", "a2", "b1")]
WEB = {"labels": {"app": "web"}}


def term(key, labels=WEB["labels"], **fields):
    return {"topologyKey": key, "labelSelector": {"matchLabels": labels}, **fields}


def web(replicas, **spec):
    pods = template(0.1, **spec)
    pods["metadata"].update(WEB)
    return workload("Deployment", "web", pods, replicas=replicas)


def nodes_of(plan):
    return Counter(where for where, _ in plan.placed.values())


def test_replicas_that_must_be_apart_need_a_node_each():
    plan = plan_of([*NODES, web(4, affinity={"podAntiAffinity": {REQUIRED: [term("host")]}})])
    assert nodes_of(plan) == {"a1": 1, "a2": 1, "b1": 1}
    assert "3 nodes: the pod's anti-affinity" in plan.unplaced["web-3"]


def test_spread_divides_replicas_that_would_otherwise_share_a_card():
    assert len(nodes_of(plan_of([*NODES, web(6)]))) == 1
    for mode in ("DoNotSchedule", "ScheduleAnyway"):
        spread = term("zone", maxSkew=1, whenUnsatisfiable=mode)
        plan = plan_of([*NODES, web(6, topologySpreadConstraints=[spread])])
        assert nodes_of(plan) == {"a1": 3, "b1": 3}


def test_a_pod_is_placed_when_the_later_pod_that_it_needs_arrives():
    needs_web = pod("cache", 0.5, metadata={"labels": {"app": "cache"}},
                    affinity={"podAffinity": {REQUIRED: [term("host")]}})
    needs_cache = pod("warmer", affinity={"podAffinity": {REQUIRED: [term("host", {"app": "cache"})]}})
    plan = plan_of([*NODES, needs_cache, needs_web, web(1, nodeSelector={"zone": "b"})])
    assert (nodes_of(plan), plan.unplaced) == ({"b1": 3}, {})


def test_namespace_objects_give_the_labels_that_terms_select_by():
    near_gold = term("host", namespaceSelector={"matchLabels": {"tier": "gold"}})
    objects = [*NODES, running("web", "a2", metadata=WEB | {"namespace": "shop"}),
               pod("p", affinity={"podAffinity": {REQUIRED: [near_gold]}})]
    shop = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "labels": {"tier": "gold"}}}
    assert list(plan_of(objects, "--keep-bound").unplaced) == ["p"]
    assert plan_of([*objects, shop], "--keep-bound").placed["p"][0] == "a2"
    near_gold["namespaceSelector"] = {"matchExpressions": [{"key": "tier", "operator": "DoesNotExist"}]}
    assert plan_of(objects, "--keep-bound").placed["p"][0] == "a2"
    assert list(plan_of([*objects, shop], "--keep-bound").unplaced) == ["p"]


def test_what_the_api_server_would_add_to_a_manifest_is_added():
    by_job = template(affinity={"podAntiAffinity": {REQUIRED: [term("zone", {"job-name": "train"})]}})
    assert list(plan_of([*NODES, workload("Job", "train", by_job, parallelism=3)]).unplaced) == ["train-2"]

    by_version = {"podAntiAffinity": {REQUIRED: [term("zone", {}, matchLabelKeys=["version"])]}}
    versions = [pod(f"p{index}", metadata={"labels": {"version": version}}, affinity=by_version)
                for index, version in enumerate("1112")]
    assert list(plan_of([*NODES, *versions]).unplaced) == ["p2"]

    on_host = template(hostNetwork=True, containers=[{"name": "main", "ports": [{"containerPort": 80}]}])
    plan = plan_of([*NODES, workload("DaemonSet", "proxy", on_host), workload("Deployment", "web", on_host)])
    assert "3 nodes: another pod has host port 80/TCP" in plan.unplaced["web-0"]


def test_a_misshapen_selector_is_refused_with_its_place():
    wrong = {"podAntiAffinity": {REQUIRED: [{"topologyKey": "host", "labelSelector": {"app": "web"}}]}}
    assert "Deployment web: podAntiAffinity: labelSelector takes only" in \
        refusal("-f", "-", stdin=as_yaml([*NODES, web(1, affinity=wrong)]))
