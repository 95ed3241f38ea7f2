"""dlsym and cuGetProcAddress give a hook for the driver's allocators, and are otherwise untouched."""

import os

from built import LIBRARY, PROGRAMS, plugin, shared, tiny_driver
from client import RTLD_DEFAULT, RTLD_NEXT, Buffer
from cuda import DOORS, MIB, OUT_OF_MEMORY, Cuda
from harness import LIMIT, Behaviour, for_each, hami

SIZE = 256 * MIB


def bystander(name="libbystander.so", *flags):
    return shared(name, PROGRAMS / "bystander.c", *flags, "-Wl,--no-as-needed", "-ldl", "-lm")


class Dlsym(Behaviour):
    @hami(12)
    @for_each(place=["before", "after"])
    def test_another_preloaded_library_finds_what_comes_next_after_itself(self, place):
        client = self.start(preload=[bystander(), LIBRARY][::1 if place == "before" else -1])
        found = Buffer("Q")
        for _ in range(3):
            self.assertEqual(client.call_int("getppid"), -os.getpid())
            client.call("bystander_find_next", "cudnnCreate", found)
            self.assertEqual(found.value, 0)

    @hami(12)
    def test_the_program_itself_finds_the_first_library_next(self):
        client = self.start(preload=[bystander(), LIBRARY])
        for _ in range(3):
            self.assertEqual(client.file_at(client.dlsym(RTLD_NEXT, "cudnnCreate")), "libbystander.so")

    def test_a_tool_preloaded_before_it_cannot_step_over_the_limit_by_accident(self):
        cuda, found = self.program("linked", preload=[bystander(), LIBRARY]), Buffer("Q")
        cuda.client.call("bystander_find_next", "cuMemAlloc_v2", found)
        self.assertEqual(cuda.client.call_int(found.value, Buffer("Q"), LIMIT + 1), OUT_OF_MEMORY)

    def test_a_tool_preloaded_after_it_finds_the_driver_next(self):
        cuda, found = self.program("linked", preload=[LIBRARY, bystander()]), Buffer("Q")
        cuda.client.call("bystander_find_next", "cuMemAlloc_v2", found)
        self.assertRegex(cuda.client.file_at(found.value), "^libcuda")

    @hami(11)
    def test_other_libraries_keep_their_names_even_the_drivers(self):
        cuda = self.program()
        other = cuda.client.dlopen(bystander("libnamesake.so", "-DNAMESAKE"))
        self.assertEqual(cuda.client.call_int(cuda.client.dlsym(other, "cudnnCreate")), 1001)
        self.assertEqual(cuda.client.call_int(cuda.client.dlsym(other, "cuMemAlloc_v2")), 1002)
        self.assertEqual(cuda.client.dlsym(other, "cuMemFree_v2"), 0)

    @for_each(name=["cuMemAlloc_v2", "cuMemAlloc_v9", "nvmlDeviceGetMemoryInfo", "nothing"])
    def test_a_failed_look_up_fails_with_the_usual_message(self, name):
        def attempt(client):
            dlerror, libc = client.dlsym(RTLD_DEFAULT, "dlerror"), client.dlopen("libc.so.6")
            strdup = client.dlsym(RTLD_DEFAULT, "strdup")
            found, message = client.dlsym(libc, name), client.call(strdup, client.call(dlerror))
            return found, client.read(message, f"{client.call('strlen', message)}s")
        self.assertEqual(attempt(self.start()), attempt(self.start(preload=())))

    def test_a_successful_look_up_leaves_no_error(self):
        self.use_tiny_driver()
        client = self.start()
        dlerror, driver = client.dlsym(RTLD_DEFAULT, "dlerror"), client.dlopen("libcuda.so.1")
        self.assertTrue(client.dlsym(driver, "cuMemAlloc_v2"))
        self.assertEqual(client.call(dlerror), 0)

    def test_a_function_that_an_old_driver_lacks_is_not_found_in_it(self):
        self.use_tiny_driver()
        cuda = self.program()
        for handle in cuda.handle, RTLD_DEFAULT:
            self.assertEqual(cuda.client.dlsym(handle, "cuMemAllocAsync"), 0)

    def test_a_program_that_looks_for_cuda_does_not_find_it_where_there_is_none(self):
        self.assertEqual(self.start().dlsym(RTLD_DEFAULT, "cuMemAlloc_v2"), 0)

    def test_a_hook_called_with_no_driver_behind_it_is_an_error_not_a_crash(self):
        self.use_tiny_driver()
        caller = shared("libcaller.so", source="int cuMemAllocAsync(); int (*linked)() = cuMemAllocAsync;")
        for client in self.start(), self.program().client:
            hook = client.read(client.dlsym(client.dlopen(caller), "linked"), "Q")
            self.assertNotEqual(client.call_int(hook, Buffer("Q"), MIB, 0), 0)

    def test_a_plugin_that_is_linked_to_the_driver_is_limited(self):
        client = self.start()
        handle = client.dlopen(plugin())
        cuda = Cuda(client).initialize().use_device()
        for allocate in (client.read(client.dlsym(handle, "linked_cuMemAlloc_v2"), "Q"),
                         client.dlsym(handle, "cuMemAlloc_v2")):
            self.assertEqual(client.call_int(allocate, Buffer("Q"), SIZE), 0)
        self.assert_room(cuda, LIMIT - 2 * SIZE)

    def test_a_driver_that_is_closed_and_opened_again_is_still_limited(self):
        self.use_tiny_driver()
        first = self.program()
        first.free(first.allocate(SIZE))
        first.client.call("dlclose", first.handle)
        first.client.dlopen(bystander())
        self.assert_room(Cuda(first.client).initialize().use_device(), LIMIT)

    def test_a_driver_opened_by_its_full_path_is_limited(self):
        client = self.start(LD_LIBRARY_PATH=None)
        client.dlopen(tiny_driver())
        self.assert_room(Cuda(client).initialize().use_device(), LIMIT)

    @hami(11)
    @for_each(door=["dlsym", "cuGetProcAddress_v2"])
    def test_a_driver_that_forwards_to_another_is_limited_and_charged_once(self, door):
        shim = shared("shim/libcuda.so.1", PROGRAMS / "shim_driver.c", "-ldl")
        self.machine = {"LD_LIBRARY_PATH": shim.parent, "INNER_DRIVER": tiny_driver("shim/libcuda.so.1.1")}
        cuda = self.program()
        allocate = cuda.address("cuMemAlloc_v2")
        if door != "dlsym":
            allocate = cuda.look_up(cuda.address(door), "cuMemAlloc", 3020, 0)
        self.assertEqual(cuda.client.call_int(allocate, Buffer("Q"), SIZE), 0)
        self.assert_room(cuda, LIMIT - SIZE)


class GetProcAddress(Behaviour):
    @for_each(door=DOORS[2:], name=["cuLaunchKernel", "cuGetExportTable", "cuInit", "cuMemAllocHost"])
    def test_launches_and_other_calls_go_straight_to_the_driver(self, door, name):
        cuda = self.program()
        for flags in 0, 2:
            address = cuda.look_up(cuda.address(door), name, 11030, flags)
            self.assertRegex(cuda.client.file_at(address), "^libcuda")
        self.assertRegex(cuda.client.file_at(cuda.address(name)), "^libcuda")

    @hami(2, 10)
    def test_the_version_and_the_flags_choose_the_hook(self):
        cuda = self.program()
        for symbol, *query in [("cuMemAlloc", "cuMemAlloc", 3010, 0),
                               ("cuMemAlloc_v2", "cuMemAlloc", 12000, 2),
                               ("cuCtxCreate_v2", "cuCtxCreate", 11030, 0),
                               ("cuCtxCreate_v3", "cuCtxCreate", 12000, 0),
                               ("cuMemAllocAsync", "cuMemAllocAsync", 11020, 1),
                               ("cuMemAllocAsync_ptsz", "cuMemAllocAsync", 11020, 2),
                               ("cuGetProcAddress", "cuGetProcAddress", 11080, 0)]:
            address = cuda.look_up(cuda.address("cuGetProcAddress_v2"), *query)
            self.assertEqual((address, cuda.client.file_at(address)), (cuda.address(symbol), LIBRARY.name))

    @for_each(query={"empty": ("", 0), "unknown": ("cuNothing", 12000), "suffixed": ("cuMemAlloc_v9", 12000),
                     "too_early": ("cuMemAllocAsync", 9000), "too_late": ("cuMemAlloc", 99000)})
    def test_a_look_up_that_finds_nothing_is_answered_as_the_driver_answers_it(self, query):
        def attempt(cuda):
            found, status = Buffer("Q"), Buffer("i", -1)
            result = cuda.status("cuGetProcAddress_v2", query[0], found, query[1], 0, status)
            return result, found.value, status.value
        self.assertEqual(attempt(self.driver()), attempt(self.driver(preload=())))
