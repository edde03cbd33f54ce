"""Where the segments' fits are kept, and one of them opened again beside its rows."""

import shlex
from collections import Counter
from dataclasses import replace
from pathlib import Path

from bayescli.dataset.segments import Split, split_dataset
from bayescli.errors import Located, Place, UserError, nearest
from bayescli.outputs.plots.picture import file_stem
from bayescli.spec.records import Spec
from bayescli.workflow.prepare import prepare
from bayescli.workflow.segments.specs import SegmentSpecs
from bayescli.workflow.specs import with_sampling
from bayescli.workflow.stored.cache import fit_folder, saved_in
from bayescli.workflow.stored.folder import Folder
from bayescli.workflow.stored.saved import Saved

SEGMENTS = "segments"


def by_folder(out: Path, spec: Spec, column: str, prior_only: bool) -> Folder:
    name = f"{fit_folder(out, spec).path.name}_by_{file_stem(column)}" + "_prior" * prior_only
    return Folder(out / name, [spec.path])


def segment_folders(whole: Folder, split: Split) -> dict[str, Folder]:
    """Many disks take North and north for one name. A space, being unsafe, gets each a tag of its own."""
    labels = [each.label for each in split.segments]
    alike = Counter(file_stem(label).casefold() for label in labels)
    stems = {label: file_stem(label + " " * (alike[file_stem(label).casefold()] > 1)) for label in labels}
    return {label: Folder(whole.path / SEGMENTS / stem, whole.owners) for label, stem in stems.items()}


def load_segment(spec: Spec, column: str, label: str, out: Path, prior_only: bool = False) -> Saved:
    """The fit that `fit --by` last saved for this label. It is called by the spec's name and the label."""
    place = Place(str(spec.path), key="--segment")
    split = split_dataset(spec.dataset, Located(column, place))
    segments = {each.label: each for each in split.segments}
    if label not in segments:
        raise UserError(place, f'"{column}" has no label "{label}"', nearest(label, segments))
    folder = segment_folders(by_folder(out, spec, column, prior_only), split)[label]
    facts, dataset = folder.manifest().facts, split.dataset_of(segments[label])
    own = SegmentSpecs.of(spec, split).spec_of(segments[label], dataset.spec)
    own = replace(own, called=f"{spec.name}_{folder.path.name}")
    prepared = prepare(with_sampling(own, facts.get("seed"), facts.get("engine")), prior_only, dataset)
    return saved_in(folder, prepared, out, ["--by", shlex.quote(column)])
