"""An FBX document being written: its objects, the connections between them, and the sections around them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import count

from mien.asset.formats.fbx.records import CREATION_TIME, FILE_ID, VERSION, Long, Record, Value, encode_records, fields

ROOT = Long(0)
TICKS = 46_186_158_000  # in a second
TIME_MODES = {30: 6, 24: 11, 25: 10, 60: 3}  # by frames a second, the usual rate first
_FIRST_ID = 1_000_000
_CREATOR = "mien"


def fixed(name: str, kind: str, *values: Value) -> Record:
    """A property that cannot be animated."""
    label = {"int": "Integer", "double": "Number", "KTime": "Time"}.get(kind, "")
    return Record("P", [name, kind, label, "", *values])


def animatable(name: str, kind: str, *values: float) -> Record:
    return Record("P", [name, kind, "", "A", *map(float, values)])


def properties(*entries: Record) -> Record:
    return Record("Properties70", children=entries)


class Names:
    """Hands out names that differ even in lower case, since engines find nodes, shapes and files by name."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._repeats: Counter[str] = Counter()

    def __call__(self, wanted: str, ending: str = "") -> str:
        name = wanted + ending
        while name.lower() in self._taken:
            self._repeats[wanted] += 1
            name = f"{wanted}_{self._repeats[wanted]}{ending}"
        self._taken.add(name.lower())
        return name


class Document:
    """A scene in centimetres, with +Y up and its front towards +Z."""

    def __init__(self) -> None:
        self.lost: dict[str, None] = {}  # what FBX cannot hold, in the order met
        self.frame_rate = next(iter(TIME_MODES))
        self.takes: dict[str, Long] = {}  # the end of each
        self._ids = map(Long, count(_FIRST_ID + 1))
        self._objects: dict[str, list[Record]] = defaultdict(list)
        self._connections: list[Record] = []

    def add(self, kind: str, name: str, subtype: str, children: Sequence[Record], *, label: str = "") -> Long:
        """Add an object and return its id. `label` is the class in its full name, where that is not `kind`."""
        number, full_name = next(self._ids), name.replace("\0", "") + "\0\1" + (label or kind)
        self._objects[kind].append(Record(kind, [number, full_name, subtype], children))
        return number

    def connect(self, child: Long, parent: Long, to_property: str = "") -> None:
        values: list[Value] = ["OP", child, parent, to_property] if to_property else ["OO", child, parent]
        self._connections.append(Record("C", values))

    def lose(self, what: str) -> None:
        self.lost[what] = None

    def encode(self) -> bytes:
        counts = {"GlobalSettings": 1} | {kind: len(own) for kind, own in self._objects.items()}
        types = [Record("ObjectType", [kind], fields(Count=number)) for kind, number in counts.items()]
        current = next(iter(self.takes), "")
        active = properties(fixed("SourceObject", "object"), fixed("ActiveAnimStackName", "KString", current))
        scene = Record("Document", [Long(_FIRST_ID), "Scene", "Scene"], [active, *fields(RootNode=ROOT)])
        return encode_records(
            [
                _header(),
                *fields(FileId=FILE_ID, CreationTime=CREATION_TIME, Creator=_CREATOR),
                self._settings(),
                Record("Documents", children=[*fields(Count=1), scene]),
                Record("References", children=[]),
                Record("Definitions", children=[*fields(Version=100, Count=sum(counts.values())), *types]),
                Record("Objects", children=[record for own in self._objects.values() for record in own]),
                Record("Connections", children=self._connections),
                Record("Takes", children=[*fields(Current=current), *map(self._take, self.takes)]),
            ]
        )

    def _take(self, name: str) -> Record:
        spans = [Record(key, [Long(0), self.takes[name]]) for key in ("LocalTime", "ReferenceTime")]
        return Record("Take", [name], [*fields(FileName=f"{name}.tak"), *spans])

    def _settings(self) -> Record:
        axes = {"UpAxis": 1, "FrontAxis": 2, "CoordAxis": 0, "OriginalUpAxis": 1}
        settings = properties(
            *(
                fixed(name + end, "int", value)
                for name, axis in axes.items()
                for end, value in (("", axis), ("Sign", 1))
            ),
            fixed("UnitScaleFactor", "double", 1.0),
            fixed("OriginalUnitScaleFactor", "double", 1.0),
            fixed("TimeMode", "enum", TIME_MODES[self.frame_rate]),
            fixed("TimeSpanStart", "KTime", Long(0)),
            fixed("TimeSpanStop", "KTime", max(self.takes.values(), default=Long(TICKS))),
            fixed("CustomFrameRate", "double", float(self.frame_rate)),
        )
        return Record("GlobalSettings", children=[*fields(Version=1000), settings])


def _header() -> Record:
    time = fields(Version=1000, Year=1970, Month=1, Day=1, Hour=10, Minute=0, Second=0, Millisecond=0)
    versions = fields(FBXHeaderVersion=1003, FBXVersion=VERSION, EncryptionType=0)
    return Record(
        "FBXHeaderExtension",
        children=[*versions, Record("CreationTimeStamp", children=time), *fields(Creator=_CREATOR)],
    )
