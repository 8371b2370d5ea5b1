"""Reads and writes XML as leniently as MuJoCo does. Python's own parser refuses much of it."""

import re
from xml.etree import ElementTree
from xml.parsers import expat

# XML forbids control characters, so within a tree each has a private code point as its stand-in.
HIDDEN = {code: 0xF0000 + code for code in range(1, 32) if chr(code) not in "\t\n\r"}
SHOWN = {stand_in: code for code, stand_in in HIDDEN.items()}
ASIDES = re.compile(r"<!--.*?-->|<\?.*?\?>|<!DOCTYPE[^>]*>", re.DOTALL)
STRAY_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[0-9a-fA-F]+);)")
REFERENCE = re.compile(r"&#(?:(\d+)|x([0-9a-fA-F]+));")
VALUE = re.compile(r"""=\s*("[^"]*"|'[^']*')""")


def root_tag(content: bytes) -> str:
    first = re.search(r"<([^\s/>]+)", ASIDES.sub("", content.decode("utf-8-sig", "replace")))
    return first[1] if first else ""


def read_xml(content: bytes) -> ElementTree.Element:
    """The root, without comments. A prefix is part of its tag. Raises ValueError."""
    text = content.decode("utf-8-sig", "replace")
    text = ASIDES.sub(lambda aside: "\n" * aside[0].count("\n"), text)  # lines keep their numbers
    text = VALUE.sub(lambda value: value[0].replace("<", "&lt;"), text)
    text = REFERENCE.sub(_hide, STRAY_AMPERSAND.sub("&amp;", text)).translate(HIDDEN)
    builder, parser = ElementTree.TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        if error.code != expat.errors.codes[expat.errors.XML_ERROR_JUNK_AFTER_DOC_ELEMENT]:
            raise ValueError(str(error)) from error
    return builder.close()


def write_xml(root: ElementTree.Element) -> str:
    return ElementTree.tostring(root, "unicode").translate(SHOWN)


def _hide(reference: re.Match[str]) -> str:
    code = int(reference[1]) if reference[1] else int(reference[2], 16)
    return chr(code) if code in HIDDEN else reference[0]
