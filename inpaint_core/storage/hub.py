"""Downloads files from huggingface.co."""

from pathlib import Path

from inpaint_core.errors import UserError


def download_hub_file(repository: str, file_name: str, revision: str | None, hint: str) -> Path:
    """Returns the file's path in the Hub's cache, or raises a `UserError` that ends with `hint`.

    If `revision` is a commit hash, a cache hit needs no network.
    """
    import huggingface_hub  # slow, and most commands never need it

    try:
        return Path(huggingface_hub.hf_hub_download(repository, file_name, revision=revision))
    except Exception as error:  # its HTTP client's exceptions have no common base class
        cause = type(error).__name__
        raise UserError(
            f"Cannot download {file_name} from {repository} ({cause}). {hint}"
        ) from error
