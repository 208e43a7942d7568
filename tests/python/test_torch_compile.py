"""torch.compile makes the same graphs with regions as without. A note names the regions."""

import pytest

from support.harness import fetched
from support.pythons import Interpreter

SCRIPT = """
    import contextlib, functools, warnings
    warnings.simplefilter("ignore")
    import torch

    def programs(profile, region, factory, metadata):
        held, made = region("held"), factory("made")
        @profile
        def activate(x, scale=2, *, shift=1): return x.sin() * scale + shift
        add = profile(functools.partial(torch.add, other=1))
        class Layer(torch.nn.Module):
            @profile
            def forward(self, x, bias=1):
                with held, made(a=1), metadata(b=2):
                    return add(activate(x)) + bias
        layer = Layer()
        @profile
        def whole(x):
            with region("block"):
                return layer(x) * 2
        def broken(x):
            with region("cut"), held:
                x = x + 1
                torch._dynamo.graph_break()
                return x * 2
        return (whole, True), (broken, False)

    def outcome(function, fullgraph):
        torch._dynamo.reset()
        sizes = []
        def backend(graph, inputs):
            sizes.append(len(graph.graph.nodes))
            return graph.forward
        compiled = torch.compile(function, backend=backend, fullgraph=fullgraph)
        return [compiled(torch.ones(2)).tolist() for _ in range(3)], sizes

    nothing = lambda *args, **keywords: contextlib.nullcontext()
    bare = programs(lambda function: function, nothing, lambda name: nothing, nothing)
    expected = [outcome(*it) for it in bare]
    timed = programs(sp.profile, sp.region, sp.region_factory, sp.metadata)
    with sp.session(output="first.h5", verbose=False):
        assert [outcome(*it) for it in timed] == expected
    assert [outcome(*it) for it in timed] == expected
    with sp.session(output="later.h5", verbose=False):
        pass
"""

INTERFACE = """
    import warnings
    warnings.simplefilter("ignore")
    import torch
    manager, own, library = sp.ProfileManager, sp.ProfileManager(), sp.library("lib")

    def compiled(function, fullgraph=True):
        return torch.compile(function, backend="eager", fullgraph=fullgraph)
    def mark(name):
        with sp.region(name): pass

    @compiled
    def declare(x):
        @sp.profile
        def nested(x): return x + 1
        @library.profile("nested")
        def of_library(x): return x + 1
        with sp.define_region("defined") as region, sp.region_factory("made")(a=1):
            with sp.library("other").region("block"), sp.tracing(), sp.profile_mpi4py():
                with sp.metadata(more=10) as values, own.session():
                    return region.wrap(nested)(of_library(x)) + values["more"]
    @compiled
    def ask(x): return x + sp.is_active()
    @compiled
    def pause(x):
        manager.pause()
        return x + 1
    @compiled
    def resume(x):
        manager.resume()
        return x + 1
    @compiled
    def sample(x, number):
        with manager.sample_every(3) as step, step(number) as is_recorded:
            return x + 1 if is_recorded else x
    def cut(x):
        manager.pause()
        torch.compiler.disable(mark)("paused")
        manager.resume()
        torch.compiler.disable(mark)("resumed")
        return x + 1

    x = torch.zeros(1)
    assert ask(x) == 0
    with sp.session(output="p.h5", verbose=False, enable_tags=["lib"]):
        assert ask(x) == 1 and declare(x) == 12
        for _ in range(2):
            pause(x), mark("paused"), resume(x), mark("resumed"), compiled(cut, False)(x)
        assert [number for number in range(13) if sample(x, number)] == [0, 3, 6, 9, 12]
        mark("resumed")
"""


@pytest.fixture
def torch(python):
    return Interpreter(fetched("torch/bin/python"), python.package_folder)


def test_regions_change_no_graph_and_are_named_in_a_note(torch, sp):
    torch.run(SCRIPT, timeout=300)
    assert sp.load("first.h5")["whole"].num_calls == 3 and "cut" not in sp.load("first.h5")
    for file in "first.h5", "later.h5":
        notes = [str(note) for note in sp.load(file).notes]
        for name in "activate", "add", "forward", "held", "made", "block", "cut":
            assert any("torch.compile" in note and repr(name) in note for note in notes)


def test_the_whole_interface_works_in_one_graph(torch, sp):
    assert "session() starts no run" in torch.run(INTERFACE, timeout=300).stderr
    results = sp.load("p.h5")
    assert results["resumed"].num_calls == 5 and "paused" not in results
    for name in "nested", "lib.nested", "defined", "made":
        assert any(f"such as {name!r}" in str(note) for note in results.notes)
