#include "gpu/xid.h"

#include "check.h"

TEST(an_applications_fault_a_harmless_event_and_an_unknown_xid_leave_the_card_in_service)
{
    static const unsigned xids[] = {
        0, 8, 13, 31, 43, 45, 63, 68, 92, 94, 121, 137, 141, 152, 154, 157, 9999
    };
    for (size_t i = 0; i < TESS_COUNT(xids); i++)
        CHECK(!tess_xid_hardware_fault(xids[i]), "Xid %u", xids[i]);
}

TEST(an_xid_that_calls_for_a_reset_or_a_repair_takes_it_out)
{
    static const unsigned xids[] = { 46, 48, 54, 62, 64, 74, 79, 95, 109, 119, 120, 140, 144, 147, 150, 158 };
    for (size_t i = 0; i < TESS_COUNT(xids); i++)
        CHECK(tess_xid_hardware_fault(xids[i]), "Xid %u", xids[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_applications_fault_a_harmless_event_and_an_unknown_xid_leave_the_card_in_service),
        cmocka_unit_test(an_xid_that_calls_for_a_reset_or_a_repair_takes_it_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
