"""Types, limits and refusals of the aggregates and state functions."""

import pytest

TABLE = """t = table(1 2 2 1 9 as time, `b`a``c`c as sym, ["x", "", "long text, in quotes", "y", "y"] as text,
    array(INT[], 0).append!([1 2, [3], 4 5 6, [7], [8]]) as cells, decimal32(["1.10", "2.25", "", "3", "4"], 2) as cost,
    2024.01.01 + [3, 1, NULL, 2, 5] as day, 1 2 3 4 5 as n)
"""

RESULTS = {
    "prev(sym)": ',b,a,,c',
    "move(text, 2)": ',,x,,"long text, in quotes"',
    "move(cells, 2)": ',,"[1,2]",[3],"[4,5,6]"',
    "move(cost, 2)": ",,1.10,2.25,",
    "ffill(text)": 'x,x,"long text, in quotes",y,y',
    "ffill(sym, 1)": "b,a,a,c,c",
    "prevState(sym)": ",b,a,a,a",
    "cummin(sym)": "b,a,a,a,a",
    "cumnunique(text)": "1,2,3,4,4",
    "cumlastNot(sym, `c)": "b,a,a,a,a",
    "mcount(text, 2)": "1,1,1,2,2",
    "tmfirst(time, text, 2)": "x,x,x,x,y",
    "tmove(time, sym, 1)": ",b,b,b,c",
    "tmsum(time, n, 1)": "1,2,5,9,5",
    "cumsum(cost)": "1.10,3.35,3.35,6.35,10.35",
    "msum(cost, 2)": ",3.35,2.25,3.00,7.00",
    "mmin(cost, 2)": ",1.10,2.25,3.00,3.00",
    "mmax(day, 2)": ",2024-01-04,2024-01-02,2024-01-03,2024-01-06",
    "mavg(decimal64(n, 3), 2)": ",1.5,2.5,3.5,4.5",
    "deltas(day)": ",-2,,,3",
    "cumsum(n > 2)": "0,0,1,2,3",
    "cumsum(take(2147483647, 5))": "2147483647,4294967294,6442450941,8589934588,10737418235",
    "msum(n + 9007199254740992, 2) - 18014398509481984": ",3,5,7,9",
    "mprod([1e200, 1e200, 1e-200, 0, 2], 3) > 0": "false,false,true,false,false",
    "mvar([1, 1e300, 1, 3, 5], 2)": ",,,2,2",
    "movingWindowData(n, 2)": '[1],"[1,2]","[2,3]","[3,4]","[4,5]"',
    "movingWindowData(n, 2, true)[0]": ",1,2,3,4",
    "tmovingWindowData(time, n, 7, true)": '[1],"[1,2]","[1,2,3]","[1,2,3,4]","[2,3,4,5]"',
    "iterate(1, 0.5, [1, NULL, 1, 0, 0])": "1.5,,1.75,0.875,0.4375",
    "cummdd([4, 2, NULL, 8, 2])": "0,0.5,0.5,0.5,0.75",
    "move(n, -1)": "2,3,4,5,",
}


@pytest.mark.parametrize("executor", ["compiled", "interpreted"])
def test_results_keep_their_type(eddy, executor):
    planned = [formula for formula in RESULTS if "[1" not in formula and "[4" not in formula and "take" not in formula
               and "-1" not in formula]
    items = ", ".join(f"{formula} as r{i}" for i, formula in enumerate(planned))
    script = f"{TABLE}r = select {items} from t\n" + "".join(
        f"select n, {f'r.r{planned.index(formula)}' if formula in planned else formula} as v from t\n"
        for formula in RESULTS)
    printed = eddy.run(script, env={"EDDY_EXECUTOR": executor}).stdout
    lines = [line for line in printed.splitlines() if line[:1].isdigit()]
    got = [",".join(line[2:].replace("[]", "") for line in lines[i:i + 5]) for i in range(0, len(lines), 5)]
    assert dict(zip(RESULTS, got)) == RESULTS


@pytest.mark.parametrize("metric, message", [
    ("msum(text, 3)", "msum: X must be a number, not STRING"),
    ("mavg(n, 1)", "mavg: window must be from 2 to 102400, not 1"),
    ("mstd(n, 102401)", "mstd: window must be from 2 to 102400"),
    ("mmax(n, n)", "mmax: window must be a constant"),
    ("msum(n, 3, 4)", "msum: minPeriods must be from 1 to 3"),
    ("mcorr(n, day, 3)", "mcorr: Y must be a number, not DATE"),
    ("tmsum(text, n, 3)", "tmsum: T must be a time or an integer"),
    ("tmsum(day, n, 1H)", "tmsum: window must be a whole number of the unit of T, which is DATE"),
    ("tmavg(time, n, 0)", "tmavg: window must be at least 1"),
    ("move(n, -1)", "move: steps is negative"),
    ("deltas(n, -2)", "deltas: n is negative"),
    ("mpercentile(n, 101, 3)", "mpercentile: percent must be from 0 to 100"),
    ("mrank(n, true, 3, tiesMethod='mid')", "mrank: tiesMethod must be 'min', 'max', 'average' or 'first'"),
    ("msumTopN(n, n, 3, 4)", "msumTopN: top must be from 1 to 3"),
    ("ewmMean(n, span=3, alpha=0.5)", "ewmMean: takes exactly one of"),
    ("ma(n, 3, 7)", "ma: maType must be from 0 to 6, or 8"),
    ("gema(n, 3, 2)", "gema: alpha must be above 0"),
    ("cumsum(mslr(n, n, 3))", "cumsum: X must be one series"),
])
def test_a_bad_argument_is_refused_by_name(eddy, metric, message):
    engine = f"createReactiveStateEngine(`e, <{metric}>, t, table(1:0, [`r], [DOUBLE]))\n"
    assert message in eddy.run(TABLE + engine, status=1).stderr


def test_a_decimal_sum_that_overflows_is_an_error(eddy):
    script = f'sum(decimal128(take("{"9" * 38}", 3), 0))\n'
    assert "overflows DECIMAL128" in eddy.run(script, status=1).stderr
