"""What `verify` found, as text, JUnit XML and Markdown. A string in place of a verdict is an error."""

import re
from collections.abc import Mapping
from xml.etree import ElementTree

from bayescli.analysis.verification.records import Verdict
from bayescli.errors import counted
from bayescli.outputs.numbers import estimate, significant
from bayescli.outputs.text import aligned, printable

Findings = Mapping[str, Verdict | str]

_MOST_LINES, _MOST_PRIORS = 30, 3
_HEADINGS = ["what", "figure", "recorded", "now", "change", "in posterior sd", "in Monte Carlo errors"]


def verdict_text(name: str, verdict: Verdict, for_terminal: bool = True) -> str:
    table = aligned([_HEADINGS, *rows], 2, for_terminal=for_terminal) if (rows := _rows(verdict)) else []
    lines = [f"{name}: {_headline(verdict)}", *(f"  {line}" for line in [*table, *_remarks(verdict)])]
    return "\n".join(map(printable, lines))


def junit_xml(findings: Findings) -> bytes:
    errors = sum(isinstance(each, str) for each in findings.values())
    failures = sum(isinstance(each, Verdict) and not each.agrees for each in findings.values())
    counts = {"tests": str(len(findings)), "failures": str(failures), "errors": str(errors)}
    suites = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(suites, "testsuite", {"name": "bayescli verify", **counts})
    for name, found in findings.items():
        case = ElementTree.SubElement(suite, "testcase", classname="bayescli.verify", name=printable(name))
        if isinstance(found, str):
            lines = [printable(line) for line in found.split("\n")]
            ElementTree.SubElement(case, "error", message=lines[0]).text = "\n".join(lines)
        elif not found.agrees:
            text = verdict_text(name, found, for_terminal=False)
            ElementTree.SubElement(case, "failure", message=_headline(found)).text = text
    ElementTree.indent(suites)
    return ElementTree.tostring(suites, encoding="utf-8", xml_declaration=True) + b"\n"


def markdown(findings: Findings) -> bytes:
    lines = ["## bayescli verify"]
    for name, found in findings.items():
        lines += ["", f"### {_escaped(name)}", ""]
        if isinstance(found, str):
            lines += ["Could not be verified:", "", *(f"    {printable(line)}" for line in found.split("\n"))]
            continue
        lines += [_headline(found), ""]
        if rows := _rows(found):
            table = [_HEADINGS, ["---"] * 2 + ["--:"] * 5, *([_escaped(row[0]), *row[1:]] for row in rows)]
            lines += [*(f"| {' | '.join(row)} |" for row in table), ""]
        lines += [f"- {_escaped(remark)}" for remark in _remarks(found)]
    return "\n".join([*lines, ""]).encode()


def _headline(verdict: Verdict) -> str:
    figures = counted(verdict.figures, "figure")
    if verdict.agrees:
        margin = f"at most {verdict.worst:.1f} Monte Carlo errors apart; {verdict.allowed:.1f} are allowed"
        return f"AGREES on {figures} ({margin})."
    moved = sum(len(each.gaps) for each in verdict.moved)
    if not moved:
        return "DIFFERS from the record, as below."
    return f"DIFFERS. {moved:,} of {figures} moved by more than {verdict.allowed:.1f} Monte Carlo errors."


def _rows(verdict: Verdict) -> list[list[str]]:
    """One figure of each thing that moved: its mean or its sd, if they did."""
    rows = []
    for each in verdict.moved[:_MOST_LINES]:
        gap = each.gaps[0]
        change = gap.now - gap.recorded
        values = [estimate(gap.recorded, abs(change)), estimate(gap.now, abs(change)), significant(change)]
        in_sd = significant(change / each.sd, 2) if each.sd else "-"
        rows.append([each.name, gap.figure, *values, in_sd, significant(gap.errors, 2)])
    return rows


def _remarks(verdict: Verdict) -> list[str]:
    remarks = [f"{text[0].upper()}{text[1:]}." for text in verdict.mismatches[:_MOST_LINES]]
    if unlisted := sum(max(0, len(each) - _MOST_LINES) for each in (verdict.moved, verdict.mismatches)):
        remarks.append(f"{unlisted:,} more are not listed.")
    if (defaults := verdict.changed_defaults) and not verdict.agrees:
        more = f"; and {len(defaults) - _MOST_PRIORS:,} more" * (len(defaults) > _MOST_PRIORS)
        remarks += [
            f"The default priors have changed since the record: {'; '.join(defaults[:_MOST_PRIORS])}{more}.",
            "That may be the cause. Run fit to accept the new results, or state the old priors in the spec.",
        ]
    if verdict.redrawn:
        remarks += [
            "The imputations are not the recorded ones, so only a change beyond their variation shows.",
            "With few imputations that is one to three posterior sds. Run fit to record the new ones.",
        ]
    inputs = "; ".join(verdict.changed_inputs)
    return [*remarks, f"Changed since the record: {inputs}." if inputs else "No recorded input has changed."]


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|~&#$@!]", r"\\\g<0>", printable(text))
