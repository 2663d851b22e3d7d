"""Writes a grouped report as CSV."""

from treetop.reports.csv_text import csv_text
from treetop.reports.figures_json import Json, cost_split_json
from treetop.reports.groups import Group, Report


def report_csv(report: Report) -> str:
    """Return the report as one wide table, with a row for each group and none for the total."""
    return csv_text(report.by, [_flat_row(report, group) for group in report.groups])


def _flat_row(report: Report, group: Group) -> Json:
    """Return the group's JSON without nesting: each name and each part of the cost is a column."""
    row: Json = dict(zip(report.by, group.names, strict=True))
    row |= report.group_json(group)
    row["models"] = " ".join(row["models"])
    row["requested_models"] = " ".join(row["requested_models"])
    del row["cap"]
    del row["cost_split_usd"]
    for key, usd in cost_split_json(group.figures).items():
        row[f"cost_{key}_usd"] = usd
    # New columns go last, because a script may read the others by position.
    row["uncounted_sums"] = row.pop("uncounted_sums")
    row["deleted_trees"] = group.deleted_trees
    return row
