"""Operators from a user's shared library. The library is the example in the manual."""

import re
import subprocess

import pytest


def build(eddy, source):
    subprocess.run(["cc", "-shared", "-fPIC", "-Wall", "-Werror", f"-I{eddy.root}/base/include", "-x", "c", "-",
                    "-o", eddy.folder / "factors.so"], input=source, text=True, check=True)


def example(eddy):
    return re.search(r"```c\n(.*?)```", (eddy.root / "docs/kernels.md").read_text(), re.DOTALL)[1]


@pytest.mark.parametrize("executor", ["compiled", "interpreted"])
def test_a_native_operator_works_in_metrics_in_queries_and_on_vectors(eddy, executor):
    build(eddy, example(eddy))
    done = eddy.run("""
        loadOperators("factors.so")
        loadOperators("./factors.so")
        t = table(`a`b`a`a`a`b as sym, [10, 20, 11, NULL, 9, 20] as px, 1..6 as qty)
        out = table(1:0, `sym`flow, [SYMBOL, LONG])
        createReactiveStateEngine(`e, <signedVolume(px, qty=qty)>, t, out, `sym).append!(t)
        select * from out
        select turns(px) as n from t group by sym
        select signedVolume(px, qty) as flow, moving(turns, px, 4) as n from t
        print(signedVolume(1 2 1, 5))
    """, env={"EDDY_EXECUTOR": executor})
    assert done.stdout.split() == ["sym,flow", "a,0", "b,0", "a,3", "a,", "a,-5", "b,0", "sym,n", "a,1", "b,0",
                                   "flow,n", "0,", "2,", "-3,", ",1", "-5,0", "6,1", "[0,5,-5]"]


@pytest.mark.parametrize("old, new, script, cause", [
    ("", "", 'signedVolume("high", 1)', "signedVolume: price must be DOUBLE, not STRING"),
    ("", "", 'loadOperators("absent.so")', "absent.so"),
    ("eddy_operators =", "other =", "", "does not define eddy_operators"),
    ("{EDDY_OPERATOR_VERSION", "{99", "", "version 99"),
    ('"turns"', '"sum"', "", "'sum' of factors.so: there is a function of that name"),
    ('"price, qty"', '"price"', "", "params must name each input"),
    (".results = {EDDY_LONG}", ".results = {EDDY_STRING}", "", "it needs results"),
])
def test_a_wrong_library_or_call_is_refused(eddy, old, new, script, cause):
    assert old in example(eddy)
    build(eddy, example(eddy).replace(old, new))
    assert cause in eddy.run(f'loadOperators("factors.so")\n{script}', status=1).stderr
