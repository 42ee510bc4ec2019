"""Refresh the file digests in kernel packages' metadata.json."""

import argparse


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "packages", nargs="?", help="a package or a folder of them (default: the built-in ones)"
    )
    parser.add_argument("--check", action="store_true", help="write nothing; exit 1 if stale")


def main(args: argparse.Namespace) -> int:
    from ....kernels.package import package_folders, refresh_digests

    folders = package_folders(args.packages)
    stale = [folder for folder in folders if refresh_digests(folder, write=not args.check)]
    for folder in stale:
        print(f"{'stale' if args.check else 'refreshed'}: {folder / 'metadata.json'}")
    if not stale:
        print("The digests are up to date.")
    return int(args.check and bool(stale))
