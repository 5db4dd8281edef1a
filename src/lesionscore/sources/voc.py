"""Pascal VOC's XML files, one a picture, as labelImg writes them."""

import math
from pathlib import Path
from xml.etree.ElementTree import Element

from lesionscore.errors import Unusable, blaming
from lesionscore.formats.files import composed
from lesionscore.formats.xml_files import number_in, read_xml, root_tag
from lesionscore.inputs.drafts.draft import Draft
from lesionscore.messages import Message
from lesionscore.sources.base import Source, files_in, source_files
from lesionscore.sources.drawings import Drawing, DrawingWriter, box_of
from lesionscore.tracks.base import WHOLE_MAPS

FOLDER = "Annotations"


def _own_folder(source: Path) -> Path:
    return source / FOLDER if (source / FOLDER).is_dir() else source


def recognises(path: Path) -> bool:
    """The files may lie beside their pictures, or in a data set's `Annotations`."""
    return any(root_tag(file) == "annotation" for file in files_in(_own_folder(path), ".xml")[:3])


def fill(draft: Draft, source: Path) -> None:
    """Each file is a case. Corners are taken as they are, and a `difficult` box counts too."""
    writer = DrawingWriter(draft)
    for path in source_files(_own_folder(source), ".xml"):
        case = composed(path.stem).strip()
        with draft.problems.gathering(), blaming(path.name, case):
            root = read_xml(path, draft.reading.get("encoding"))
            if root.tag != "annotation":
                raise Unusable(
                    Message("it is not a Pascal VOC file"), Message("take it out of the folder")
                )
            draft.add_case_file(case, path.name)
            width, height = (
                int(number_in(root.findtext(f"size/{side}") or "0", side))
                for side in ("width", "height")
            )
            writer.add(
                case, (width, height), [_drawing(writer, each) for each in root.findall("object")]
            )
            if parts := len(root.findall("object/part")):
                draft.notes.append(
                    Message("{case}: {count} parts of objects are left out", case=case, count=parts)
                )
    writer.close()
    draft.describe(Message("A picture without an XML file is no case."))


def _drawing(writer: DrawingWriter, entry: Element) -> Drawing:
    def numbers(parent: str, *names: str) -> list[float]:
        return [number_in(entry.findtext(f"{parent}/{name}"), name) for name in names]

    name = (entry.findtext("name") or "").strip()
    if not name:
        raise Unusable(Message("an object has no name"), Message("export it again"))
    score = entry.findtext("confidence") or entry.findtext("score")
    confidence = number_in(score, "confidence") if score else None
    if entry.find("robndbox") is None:
        return Drawing(
            name, box_of(*numbers("bndbox", "xmin", "ymin", "xmax", "ymax")), True, confidence
        )
    x, y, width, height, radians = numbers("robndbox", "cx", "cy", "w", "h", "angle")
    upright = box_of(x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    return writer.turned(Drawing(name, upright, True, confidence), math.degrees(radians))


SOURCE = Source(
    title=Message("Pascal VOC's files"),
    recognises=recognises,
    fill=fill,
    geometries=("box", "polygon", "mask", "point", WHOLE_MAPS),
    units="px",
)
