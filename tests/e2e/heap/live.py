"""Snapshots of running workloads."""
import json


def snapshot(lab, target, *arguments, **options):
    """The answer of `dnprof heap`, which has written no file unless the arguments name one."""
    result = lab.dnprof("heap", "-o", "-", "--format", "json", *arguments, target.pid, **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def by_name(report):
    return {row["name"]: row for row in report["types"]}
