"""Find kernel packages, and load one after checking that its parts fit together."""

import hashlib
import json
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from .documents import read_document, read_text, require_known
from .errors import PackageError
from .expressions import COMPREHENSION, FACTS, PART, names_in
from .manifest import Manifest, Metadata, Routes

BUILT_IN = Path(__file__).parent / "packages"
FAULT_FLAG = "fault"  # the tensor in which a shader reports an index out of range


def package_folders(packages: Path | str | None = None) -> list[Path]:
    """The packages in a folder, which may itself be one. By default, the built-in ones."""
    root = BUILT_IN if packages is None else Path(packages).expanduser().resolve()
    if (root / "manifest.json").exists():
        return [root]
    folders = sorted(path.parent for path in root.glob("*/manifest.json"))
    if not folders:
        raise PackageError(f"{root}: no manifest.json here or in a folder directly below")
    return folders


class Package:
    """One operator's folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.file = folder / "manifest.json"
        self.search_path = [folder, folder.parent / "shared", BUILT_IN / "shared"]
        self.metadata = read_document(folder / "metadata.json", Metadata)
        self.manifest = read_document(self.file, Manifest)
        parts: dict[Path, Routes] = {self.file: self.manifest}
        path = self.file
        while name := parts[path].include:
            place, path = path, self._find(name, f"{path}: include")
            if path in parts:
                raise PackageError(f"{place}: include: {name} is included in a circle")
            parts[path] = read_document(path, Routes)
            self.manifest = self.manifest.including(parts[path])
        for path, part in parts.items():
            self._check_expressions(path, part)
            self._check_passes(path, part)
        self._check_whole()

    def _find(self, name: str, place: str) -> Path:
        for folder in self.search_path:
            if (folder / name).is_file():
                return folder / name
        raise PackageError(f"{place}: no file {name!r} in the package or in shared/")

    def _check_expressions(self, path: Path, part: Routes) -> None:
        built_in = {*FACTS[self.manifest.format_version], *self.manifest.functions}
        known = built_in | self.manifest.derive.keys()
        for place, source in part.expressions():
            self._check_expression(source, known, f"{path}: {place}")
        for name, step in part.passes.items():
            for source in step.expressions():
                visible = known | {PART} if step.each else known
                self._check_expression(source, visible, f"{path}: passes.{name}")
        reserved = built_in | {PART} if self.manifest.variadic else built_in
        if taken := sorted(part.derive.keys() & reserved):
            raise PackageError(f"{path}: derive.{taken[0]}: this name is built in")

    def _check_expression(self, source: str, known: set[str], place: str) -> None:
        if self.manifest.format_version == 1 and COMPREHENSION.fullmatch(source):
            raise PackageError(f"{place}: a comprehension needs formatVersion 2")
        try:
            names = names_in(source)
        except ValueError as error:
            raise PackageError(f"{place}: {error}") from None
        require_known(names, known, place, "name")

    def _check_passes(self, path: Path, part: Routes) -> None:
        manifest = self.manifest
        last = [name for name, step in manifest.passes.items() if not step.then]
        for name, step in part.passes.items():
            self._find(step.shader, f"{path}: passes.{name}")
            require_known(step.bindings, manifest.bindings, f"{path}: passes.{name}", "binding")
            require_known(filter(None, [step.then]), last, f"{path}: passes.{name}", "last pass")
        tensors = [FAULT_FLAG, *(spec.name for spec in manifest.outputs if not spec.view)]
        tensors += [spec.name for spec in manifest.inputs if not spec.on_host]
        for variant in part.variants:
            place = f"{path}: variants.{variant.id}"
            require_known(variant.passes, manifest.passes, place, "pass")
            steps = [manifest.passes[name] for name in variant.passes]
            steps += [manifest.passes[s.then] for s in steps if s.then in manifest.passes]
            bound = (
                manifest.bindings[binding].tensor
                for step in steps
                for binding in step.bindings
                if binding in manifest.bindings
            )
            require_known(bound, [*tensors, *variant.intermediates], place, "tensor")

    def _check_whole(self) -> None:
        manifest = self.manifest
        types = manifest.data_type, *(spec.type for spec in manifest.inputs)
        require_known(types, manifest.type_constraints, f"{self.file}: inputs", "type")
        shared = filter(None, (spec.in_place or spec.view for spec in manifest.outputs))
        inputs = [spec.name for spec in manifest.inputs if not spec.on_host and not spec.variadic]
        require_known(shared, inputs, f"{self.file}: outputs", "input")
        for name, step in manifest.passes.items():
            place = f"{self.file}: passes.{name}"
            require_known(filter(None, [step.each]), manifest.variadic, place, "variadic tensor")
            for tensor in (manifest.bindings[binding].tensor for binding in step.bindings):
                if tensor in manifest.variadic and tensor != step.each:
                    raise PackageError(f"{place}: {tensor} is variadic, so `each` must name it")
        variadic_inputs = [spec.name for spec in manifest.inputs if spec.variadic]
        for name, binding in manifest.bindings.items():
            if binding.ahead and (
                binding.tensor not in variadic_inputs or binding.access != "read"
            ):
                cause = "`ahead` is for reading a variadic input"
                raise PackageError(f"{self.file}: bindings.{name}: {cause}")
        place = f"{self.file}: attributeConstraints"
        require_known(manifest.attribute_constraints, manifest.attributes, place, "attribute")
        ids = [variant.id for variant in manifest.variants]
        if not ids or len(set(ids)) < len(ids):
            raise PackageError(f"{self.file}: variants: need one or more, each with its own id")
        try:
            needs = {name: names_in(source) for name, source in manifest.derive.items()}
            TopologicalSorter(needs).prepare()
        except CycleError as error:
            cycle = " -> ".join(error.args[1])
            raise PackageError(f"{self.file}: derive: defined in a circle: {cycle}") from None


def refresh_digests(folder: Path, *, write: bool = True) -> bool:
    """Bring the digests in a package's metadata.json up to date. Return whether any was stale."""
    path = folder / "metadata.json"
    metadata = read_document(path, Metadata)
    # Hashing the text, not the bytes, keeps a digest the same in a checkout with CRLF line ends.
    digests = {
        file.name: "sha256:" + hashlib.sha256(read_text(file).encode()).hexdigest()
        for file in sorted(folder.iterdir())
        if file.suffix in (".json", ".jinja") and file != path
    }
    stale = digests != metadata.digests
    if stale and write:
        fresh = metadata.model_dump(by_alias=True) | {"digests": digests}
        path.write_text(json.dumps(fresh, indent=2) + "\n", encoding="utf-8")
    return stale
