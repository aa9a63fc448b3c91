def run_example(eddy, name):
    return eddy("run", "--format", "csv", eddy.root / "examples" / name / "pipeline.dos").stdout.splitlines()


def test_minute_bars_follow_the_sessions(eddy):
    lines = run_example(eddy, "minute-bars")
    assert [line.removeprefix("2024-03-01T") for line in lines if line.startswith("2024")] == [
        "09:30:00.000,000001,20,20,20,20,100,20",
        "09:30:00.000,600000,10,10.5,10,10.5,400,10.125",
        "09:34:00.000,600000,9.5,9.5,9.5,9.5,100,9.5",
        "11:29:00.000,600000,11,11,11,11,200,11",
        "09:30:00.000,000001,20,20,20,20,100,20",
        "09:30:00.000,600000,10,10.5,9.5,9.5,500,10",
        "11:25:00.000,600000,11,11,11,11,200,11",
    ]


def test_sensor_alerts_of_all_three_kinds_are_raised(eddy):
    assert run_example(eddy, "sensor-alerts")[1:] == [
        "2024-03-01T08:01:00,pump,1,far above the last minute",
        "2024-03-01T08:01:00,fan,2,readings are missing",
        "2024-03-01T08:01:30,pump,0,too hot",
        "2024-03-01T08:01:30,pump,1,far above the last minute",
    ]


def test_a_run_ends_by_naming_rejected_rows_and_open_windows(eddy):
    done = eddy.run("""
        ticks = table(1:0, `time`qty, [SECOND, INT]); out = table(1:0, `time`total, [SECOND, LONG])
        bars = createTimeSeriesEngine("bars", 60, 60, <sum(qty)>, ticks, out, `time)
        insert into bars values(09:30:05 09:30:04, 1 2)""")
    assert "bars_rejects" in done.stderr and "1 window" in done.stderr
