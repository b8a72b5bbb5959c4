"""What a DICOM file says about itself, read once and without its pixels."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from pydicom.dataset import Dataset
from pydicom.errors import InvalidDicomError
from pydicom.multival import MultiValue
from pydicom.sequence import Sequence

from ai.attributes import read_attributes
from ai.errors import InputError, SkipClip
from ai.vocabulary import PHANTOM_MANUFACTURER

_DESCRIPTIONS = (
    "StudyDescription",
    "SeriesDescription",
    "RequestedProcedureDescription",
    "PerformedProcedureStepDescription",
    "BodyPartExamined",
)
_PROTOCOLS = ("ProtocolName", "ProcessingFunction")  # the second is where Philips names its preset
_CODE_SEQUENCES = ("ProcedureCodeSequence", "PerformedProtocolCodeSequence", "StageCodeSequence")
_UNITS_A_YEAR = {"D": 365.25, "W": 365.25 / 7, "M": 12, "Y": 1}
_LAST_PLACEHOLDER_YEAR = 1900  # anonymisers write 1858, 1899 or 1900 for "unknown"


@dataclass(frozen=True)
class Header:
    """Text that is absent is "". The repr leaves out the patient and free text, so it is safe in a log."""

    path: Path
    sop_uid: str
    sop_class_uid: str
    series_uid: str
    study_uid: str
    transfer_syntax: str
    modality: str = ""
    manufacturer: str = ""
    patient_id: str = field(default="", repr=False)
    patient_name: str = field(default="", repr=False)
    birth_date: str = field(default="", repr=False)  # YYYYMMDD; "" for a placeholder too
    sex: str = ""
    age_years: float | None = None
    study_description: str = field(default="", repr=False)
    is_image: bool = False
    rows: int = 0
    columns: int = 0
    declared_frames: int | None = None  # None where NumberOfFrames is absent or 0
    image_type: tuple[str, ...] = ()
    regions: tuple[tuple[int, int], ...] = ()  # (spatial format, data type)
    stage_count: int = 0
    stage_name: str = field(default="", repr=False)
    descriptions: tuple[str, ...] = field(default=(), repr=False)
    protocols: tuple[str, ...] = field(default=(), repr=False)  # names, presets and the meanings of codes
    codes: tuple[str, ...] = ()  # code values of the procedure, protocol and stage
    probe: str = ""

    @property
    def is_phantom(self) -> bool:
        return self.manufacturer == PHANTOM_MANUFACTURER

    @property
    def use(self) -> str:
        """What the scanner says the image is of: ImageType's third value (PS3.3 C.8.5.6.1.1)."""
        return self.image_type[2] if len(self.image_type) > 2 else ""


def read_header(path: Path) -> Header:
    try:
        with without_warnings():
            header = _to_header(path, read_attributes(path, defer_size="64 KB"))
    except InvalidDicomError:
        raise InputError(f"{path} is not a DICOM file. Export it as DICOM (Part 10).") from None
    except SkipClip as reason:
        raise InputError(f"{path} cannot be read: {reason}. Export it without deflation.") from None
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from error
        raise InputError(f"{path} is a damaged DICOM file. Export it again.") from None
    if not (header.sop_uid and header.study_uid):
        raise InputError(f"{path} has no study or SOP Instance UID: it is an index, or it is cut short.")
    return header


@contextmanager
def without_warnings() -> Iterator[None]:
    """pydicom warns of each value that breaks the standard, and quotes it, be it a name or a birth date."""
    with warnings.catch_warnings(action="ignore"):
        yield


def _to_header(path: Path, dataset: Dataset) -> Header:
    birth = _date(dataset, "PatientBirthDate")
    rows, columns = _number(dataset, "Rows"), _number(dataset, "Columns")
    codes = [item for keyword in _CODE_SEQUENCES for item in _items(dataset, keyword)]
    protocols = [_text(dataset, keyword) for keyword in _PROTOCOLS]
    protocols += [_text(code, "CodeMeaning") for code in codes]
    return Header(
        path=path,
        sop_uid=_text(dataset, "SOPInstanceUID"),
        sop_class_uid=_text(dataset, "SOPClassUID") or _text(dataset.file_meta, "MediaStorageSOPClassUID"),
        series_uid=_text(dataset, "SeriesInstanceUID"),
        study_uid=_text(dataset, "StudyInstanceUID"),
        transfer_syntax=_text(dataset.file_meta, "TransferSyntaxUID"),
        modality=_text(dataset, "Modality").upper(),
        manufacturer=_text(dataset, "Manufacturer"),
        patient_id=_text(dataset, "PatientID"),
        patient_name=_text(dataset, "PatientName"),
        birth_date=f"{birth:%Y%m%d}" if birth else "",
        sex=_text(dataset, "PatientSex").upper(),
        age_years=_stated_age(dataset) if _stated_age(dataset) is not None else _age_from(birth, dataset),
        study_description=_text(dataset, "StudyDescription"),
        is_image=rows > 0 and columns > 0,
        rows=rows,
        columns=columns,
        declared_frames=_number(dataset, "NumberOfFrames") or None,
        image_type=tuple(value.strip() for value in _text(dataset, "ImageType").upper().split("\\")),
        regions=tuple(
            (_number(region, "RegionSpatialFormat"), _number(region, "RegionDataType"))
            for region in _items(dataset, "SequenceOfUltrasoundRegions")
        ),
        stage_count=_number(dataset, "NumberOfStages"),
        stage_name=_text(dataset, "StageName"),
        descriptions=tuple(text for keyword in _DESCRIPTIONS if (text := _text(dataset, keyword))),
        protocols=tuple(filter(None, protocols)),
        codes=tuple(_text(code, "CodeValue") for code in codes),
        probe=_text(dataset, "TransducerData"),
    )


def _text(dataset: Dataset, keyword: str) -> str:
    value = dataset.get(keyword)
    values = value if isinstance(value, MultiValue) else [value]
    return "\\".join(str(each) for each in values if each is not None).strip(" \0")


def _number(dataset: Dataset, keyword: str) -> int:
    """0 for anything but a whole number that is not negative."""
    match = re.fullmatch(r"\+?(\d{1,12})(\.0*)?", _text(dataset, keyword))
    return int(match[1]) if match else 0


def _items(dataset: Dataset, keyword: str) -> list[Dataset]:
    value = dataset.get(keyword)
    return list(value) if isinstance(value, Sequence) else []


def _date(dataset: Dataset, keyword: str) -> date | None:
    try:
        day = date.fromisoformat(_text(dataset, keyword).replace(".", ""))  # old files write 1997.04.24
    except ValueError:
        return None
    return day if day.year > _LAST_PLACEHOLDER_YEAR else None


def _stated_age(dataset: Dataset) -> float | None:
    match = re.fullmatch(r"(\d{1,3}) ?([DWMY]?)", _text(dataset, "PatientAge").upper())
    if not match:
        return None
    count, unit = int(match[1]), match[2] or "Y"
    # 000Y stands for "unknown"; a newborn's age is given in days.
    return None if (count, unit) == (0, "Y") else count / _UNITS_A_YEAR[unit]


def _age_from(birth: date | None, dataset: Dataset) -> float | None:
    dates = (_date(dataset, f"{event}Date") for event in ("Study", "Series", "Acquisition", "Content"))
    exam = next(filter(None, dates), None)
    if birth is None or exam is None or exam < birth:
        return None
    # By the calendar, so that the age is a whole number on a birthday.
    months = 12 * (exam.year - birth.year) + exam.month - birth.month + (exam.day - birth.day) / 31
    return months / 12
