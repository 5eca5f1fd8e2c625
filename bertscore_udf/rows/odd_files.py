"""Files that lack a column which the input's other files have."""

from collections.abc import Collection, Mapping

from bertscore_udf.errors import InputError, listing
from bertscore_udf.rows.request import Request


def check_files_agree(
    roles_by_file: Mapping[str, Collection[str]],
    request: Request,
    with_header: Collection[str] = (),
) -> list[str]:
    """Refuses a file whose header lacks a needed column. Returns warnings for other gaps."""
    warnings = []
    for role, wanted in request.columns.items():
        lacking = [file for file, roles in roles_by_file.items() if role not in roles]
        if wanted.if_odd == "ignore" or len(lacking) in (0, len(roles_by_file)):
            continue
        refused = [file for file in lacking if file in with_header and wanted.if_odd == "refuse"]
        files = listing(refused or lacking, 5)
        message = f'Column "{wanted.path}" is in other files of the input, but not in {files}.'
        if refused:
            raise InputError(f"{message} Give them the same header, or read them in another run.")
        warnings.append(message)
    return warnings
