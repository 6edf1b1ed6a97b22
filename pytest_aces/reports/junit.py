"""Verdicts as properties in the file that pytest's ``--junitxml`` has just written."""

from __future__ import annotations

from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from pytest_aces.core.errors import AcesError
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.result import Result
from pytest_aces.core.storage.files import write_atomically
from pytest_aces.core.wording import printable


def add_verdicts(result: Result, path: Path, prefix: str | None) -> None:
    """Add the verdicts.

    A pool's test is no case of the user's run, so its own goes on the suite.
    """
    try:
        document = ElementTree.parse(path).getroot()
    except (OSError, ElementTree.ParseError) as error:
        raise AcesError(f"No verdicts were added to {path}: {error}.") from None
    suite = next(document.iter("testsuite"), document)
    cases = {(case.get("classname"), case.get("name")): case for case in suite.iter("testcase")}
    for target in result.targets:
        for test in target.tests:
            if not test.verdict:
                continue
            if (case := cases.get(_address(test.id, prefix))) is None:
                _add(suite, f"aces.verdict:{test.id}", test.verdict.value)
            else:
                _add(case, "aces.target", target.id)
                _add(case, "aces.verdict", test.verdict.value)
                _add(case, "aces.reason", test.reason)
    for finding in result.findings:
        case = cases.get(_address(finding.test, prefix)) if finding.test else None
        name = f"aces.{finding.kind}" + (
            f":{finding.test or finding.place}" if case is None else ""
        )
        _add(suite if case is None else case, name, finding.reason)
    write_atomically(path, ElementTree.tostring(document, "utf-8", xml_declaration=True))


def _address(test_id: str, prefix: str | None) -> tuple[str, str]:
    """Return the class name and the name, as pytest makes them from a node id."""
    path, names, parameters = NodeId.parse(test_id)
    *classes, name = (path.removesuffix(".py").replace("/", "."), *names)
    return ".".join([prefix, *classes] if prefix else classes), name + parameters


def _add(parent: Element, name: str, value: str) -> None:
    if (properties := parent.find("properties")) is None:
        parent.insert(0, properties := Element("properties"))
    SubElement(properties, "property", name=printable(name), value=printable(value))
