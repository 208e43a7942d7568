"""torch.compile makes the same graphs with regions as without. A note names the regions."""

import shutil

import pytest

from support.harness import BUILD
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


def test_regions_change_no_graph_and_are_named_in_a_note(python, sp):
    program = BUILD / "torch/bin/python"
    if not program.exists() and not shutil.which("micromamba"):
        pytest.skip("PyTorch comes from conda-forge, and there is no micromamba")
    assert program.exists(), f"{program} is missing; run ./setup.sh --tests"
    Interpreter(program, python.package_folder).run(SCRIPT, timeout=300)
    assert sp.load("first.h5")["whole"].num_calls == 3 and "cut" not in sp.load("first.h5")
    for file in "first.h5", "later.h5":
        notes = [str(note) for note in sp.load(file).notes]
        for name in "activate", "add", "forward", "held", "made", "block", "cut":
            assert any("torch.compile" in note and repr(name) in note for note in notes)
