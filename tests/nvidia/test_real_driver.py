"""NVIDIA's own libcuda.so.1, which answers cuGetProcAddress even where there is no GPU."""

import functools
import json
import os
import re
import sys
from collections import namedtuple
from pathlib import Path

import look_ups
from built import LIBRARY, SIMULATED_DRIVER, exported_by, output_of, sanitizer_of
from cuda import SINCE, query_for
from look_ups import QUESTIONS
from nvidia_files import DRIVER, NVIDIA, cuda_hooks, needs_nvidia, symbols

from sim.gpu import Machine

pytestmark = needs_nvidia

Answer = namedtuple("Answer", "result status file symbol")

# Generous: whatever a function that takes device memory might be called.
MIGHT_ALLOCATE = re.compile("Alloc|Create|Load|Retain|Import|Open|Instantiate|Upload|Reserve|Register|Map|"
                            "Bind|SetLimit|Attach|Clone|Restore|Launch|Prefetch|AddNode|Update|^cuInit")


def base_names(exports):
    return {re.sub(r"(_v\d)?(_pt(sz|ds))?$", "", each) for each in exports if re.match("cu[A-Z]", each)}


def ask(names, **environment):
    output = output_of(sys.executable, "-S", look_ups.__file__, *names,
                       env={**os.environ, **{name: str(value) for name, value in environment.items()}})
    distinct, indices = json.loads(output)
    distinct = [Answer(*each) for each in distinct]
    return {name: [distinct[index] for index in indices[name]] for name in names}


@functools.cache
def every_name():
    return base_names(exported_by(DRIVER)) | set(cuda_hooks()) | {"", "cuNothing"}


@functools.cache
def bare_answers():
    return ask(every_name(), LD_LIBRARY_PATH=DRIVER.parent)


def bare_symbol(name, version, flags):
    return bare_answers()[name][QUESTIONS.index(("cuGetProcAddress_v2", version, flags))].symbol


def differences(got, expected):
    """The first for each name, to keep a failure readable."""
    return {name: next(each for each in zip(QUESTIONS, got[name], expected[name]) if each[1] != each[2])
            for name in got if got[name] != expected[name]}


def test_every_look_up_gives_the_hook_for_exactly_what_the_bare_driver_gives_or_else_the_same():
    hooks = cuda_hooks()
    expected = {name: [each._replace(file=LIBRARY.name) if each.symbol in hooks else each for each in answers]
                for name, answers in bare_answers().items()}
    assert differences(ask(every_name(), LD_LIBRARY_PATH=DRIVER.parent, LD_PRELOAD=LIBRARY), expected) == {}


def test_no_form_of_a_hooked_function_is_left_unhooked():
    names = {hook.name for hook in cuda_hooks().values()}
    found = {answer.symbol for name in names for answer in bare_answers()[name]}
    exported = {each for each in exported_by(DRIVER) if base_names([each]) & names}
    assert (found | exported) - {""} == set(cuda_hooks())


def test_the_table_of_hooks_selects_the_form_that_the_driver_does():
    def by_table(name, version, flags):
        fitting = [hook for hook in cuda_hooks().values()
                   if hook.name == name and hook.since <= version and (flags & 2 or not hook.per_thread)]
        return max(fitting, key=lambda hook: (hook.since, hook.per_thread)).symbol if fitting else ""

    queries = [(name, version, flags) for name in {hook.name for hook in cuda_hooks().values()}
               for version in look_ups.VERSIONS if version <= 13020 for flags in look_ups.FLAGS]
    # Per-thread streams came in 7000. Before that the driver gives nothing, and the table is not consulted.
    assert [(query, bare_symbol(*query), by_table(*query)) for query in queries
            if bare_symbol(*query) != by_table(*query) and (query[1] >= 7000 or query[2] < 2)] == []


def test_the_behaviour_tests_ask_for_the_forms_that_they_mean():
    assert {symbol: bare_symbol(*query_for(symbol)) for symbol in SINCE} == {each: each for each in SINCE}


def test_the_library_exports_its_hooks_and_calls_only_what_nvidia_exports():
    assert exported_by(LIBRARY) == {"dlsym", *cuda_hooks(), *symbols("NVML_HOOK")}
    assert symbols("CUDA_CALL") <= exported_by(DRIVER)
    assert symbols("NVML_HOOK") | symbols("NVML_CALL") <= exported_by(NVIDIA / "stubs/libnvidia-ml.so")


def test_the_driver_does_not_call_itself_through_symbols_that_the_library_would_catch():
    assert re.findall(r" cu[A-Z]\w+", output_of("readelf", "--relocs", "--wide", DRIVER)) == []


def test_the_simulated_driver_answers_look_ups_as_the_real_one_does(tmp_path):
    simulated = SIMULATED_DRIVER / "libcuda.so.1"
    assert {each for each in exported_by(simulated) if each.startswith("cu")} <= exported_by(DRIVER)
    names = base_names(exported_by(simulated)) | {"", "cuNothing"}
    got = ask(names, **Machine(tmp_path).environment(base={}),
              LD_PRELOAD=" ".join(sanitizer_of(simulated)), ASAN_OPTIONS="detect_leaks=0")
    assert differences(got, bare_answers()) == {}


def classified():
    lines = Path(__file__).with_name("allocators.txt").read_text().splitlines()
    kinds, kind = {}, None
    for line in filter(lambda each: each and not each.startswith("#"), lines):
        if not line.startswith(" "):
            kind, reason = line.split(": ", 1)
            assert kind in ("hooked", "takes none", "import", "measurable only") and reason
        else:
            kinds.update(dict.fromkeys(line.split(), kind))
    return kinds


def test_every_function_of_the_driver_that_might_take_memory_is_classified():
    suspects = {each for each in base_names(exported_by(DRIVER)) if MIGHT_ALLOCATE.search(each)}
    assert sorted(suspects - set(classified())) == [], "add these to allocators.txt"
    assert set(classified()) <= base_names(exported_by(DRIVER))


def test_what_is_classified_as_hooked_is_hooked():
    assert {name for name, kind in classified().items() if kind == "hooked"} - set(cuda_hooks()) == set()
