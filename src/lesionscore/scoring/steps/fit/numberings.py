"""The usual ways in which a model numbers the classes of a reference that has ids."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, product

from lesionscore.spelling import folded

Way = dict[str, str]  # from what a file has for a class, to the reference's class


@dataclass(frozen=True)
class Numbers:
    """The reference's classes by id, and for each folded predicted class what its file has."""

    class_ids: Mapping[int, str]
    written: Mapping[str, Sequence[str]]

    @property
    def unlisted(self) -> set[str]:
        """The predicted classes that the reference does not list."""
        return self.written.keys() - set(map(folded, self.class_ids.values()))

    def written_for(self, name: str) -> Sequence[str]:
        """What a map must name to change this predicted class."""
        return self.written.get(folded(name), [name])

    def is_whole(self, way: Way, names: Iterable[str] = ()) -> bool:
        """Whether it has a meaning for each number of these predicted classes, or else of all."""
        return all(each in way for name in names or self.written for each in self.written[name])

    def meaning(self, name: str, way: Way) -> str:
        """What it makes of a predicted class, folded. One that joins several numbers may stay."""
        only, *others = {folded(way.get(each, name)) for each in self.written_for(name)}
        return folded(name) if others else only

    def usual_ways(self) -> Iterator[Way]:
        """A number is an id, one that is one off, or the class's place in the list.

        COCO's results may stand under the reference's names for their numbers.

        >>> numbers = Numbers({1: "cyst", 3: "mass"}, {"0": ["0"], "cyst": ["1"]})
        >>> {"0": "cyst", "1": "mass"} in numbers.usual_ways()
        True
        """
        names = self.class_ids
        numberings = [{key + step: key for key in names} for step in (-1, 0, 1)]
        numberings += [
            dict(enumerate(ids, start)) for ids in (sorted(names), list(names)) for start in (0, 1)
        ]
        written = list(chain.from_iterable(self.written.values()))
        plain = {each: int(each) for each in written if each.isdecimal()}
        id_of = {folded(name): key for key, name in names.items()}
        by_name = {each: id_of[folded(each)] for each in written if folded(each) in id_of}
        readings = [plain, plain | by_name] if by_name else [plain]
        for numbering, read in product(numberings, readings):
            yield {each: names[numbering[read[each]]] for each in read if read[each] in numbering}

    def may_be_misread(self) -> bool:
        """Whether another usual way has a meaning for all classes, or for all unlisted ones.

        Where the ids have gaps, the first classes may agree, and find a part of the reference.

        >>> ids, cyst = {1: "cyst", 5: "mass"}, {"cyst": ["1"]}
        >>> [Numbers(ids, cyst | more).may_be_misread() for more in ({"2": ["2"]}, {"mass": ["5"]})]
        [True, False]
        """
        unlisted = self.unlisted
        ways = {tuple(way.items()): way for way in self.usual_ways()}
        return any(
            self.is_whole(way, unlisted)
            and any(self.meaning(name, way) != name for name in self.written)
            for way in ways.values()
        )
