#include "machine/events.h"

#include "machine/state.h"

void sim_events_raise(struct sim_event_record event)
{
    sim_state_lock();
    sim_state->events[sim_state->event_count % SIM_KEPT_EVENTS] = event;
    sim_state->event_count++;
    sim_state_unlock();
    sim_change_announce();
}

uint64_t sim_events_count(void)
{
    return sim_state->event_count;
}

bool sim_events_read(uint64_t *next, struct sim_event_record *event)
{
    if (*next >= sim_events_count())
        return false;
    sim_state_lock();
    if (sim_events_count() - *next > SIM_KEPT_EVENTS)
        *next = sim_events_count() - SIM_KEPT_EVENTS;
    *event = sim_state->events[(*next)++ % SIM_KEPT_EVENTS];
    sim_state_unlock();
    return true;
}
