"""Finding the files of a Hugging Face model, in a folder or on the Hub. Pickles are left there."""

import json
import logging
from pathlib import Path
from typing import Any

from newtoncg.errors import InputError

logger = logging.getLogger(__name__)

_WEIGHTS, _INDEX = "model.safetensors", "model.safetensors.index.json"
_WITHOUT = "A model's folder needs no download, nor does a network with --embeddings random."


class ModelFiles:
    """The files of the model that `--embeddings` names. Those on the Hub come from one commit."""

    def __init__(self, source: str) -> None:
        self.source = source
        self._folder = Path(source).expanduser()
        self._commit: str | None = None
        self._offline = False
        if self._folder.is_file():
            raise self.refusal("this is a file. Give a Hugging Face model's name or folder.")

    def find(self, name: str) -> Path | None:
        """Return the path of a file, fetched if need be, or None if the model has no such file."""
        if self._folder.is_dir():
            return path if (path := self._folder / name).is_file() else None
        return self._download(name)

    def require(self, name: str) -> Path:
        if path := self.find(name):
            return path
        raise self.lacking(name, " Check the name.")

    def read_json(self, name: str) -> Any:
        """Return what a file holds, or an empty dict if the model has no such file."""
        try:
            return json.loads(path.read_bytes()) if (path := self.find(name)) else {}
        except (json.JSONDecodeError, UnicodeError) as error:
            raise self.refusal(f"its {name} is damaged ({error}).") from error

    def weights(self) -> list[Path]:
        """Return the safetensors file, or its shards."""
        if whole := self.find(_WEIGHTS):
            return [whole]
        match self.read_json(_INDEX):
            case {"weight_map": dict(shards)} if all(map(_is_shard, shards.values())):
                return [self.require(name) for name in sorted({*shards.values()})]
        raise self.lacking(
            _WEIGHTS,
            " Weights in other forms are not read, since a pickle can run code. Choose a model "
            "in safetensors, or convert this one and give its folder.",
        )

    def lacking(self, name: str, remedy: str = "") -> InputError:
        if self._offline:
            return self.refusal(
                f"the Hugging Face Hub cannot be reached, and {name} was not downloaded before. "
                f"Check the connection and HF_HUB_OFFLINE. {_WITHOUT}"
            )
        return self.refusal(f"this model has no {name}.{remedy}")

    def refusal(self, cause: str) -> InputError:
        return InputError(f"--embeddings {self.source}: {cause}")

    def _download(self, name: str) -> Path | None:
        import huggingface_hub as hub  # Slow to import, and often not needed.
        from huggingface_hub import errors

        if self._commit:  # A commit never changes, so what the cache knows of it holds.
            known = hub.try_to_load_from_cache(self.source, name, revision=self._commit)
            if known is not None:
                return Path(known) if isinstance(known, str) else None
        try:
            path = hub.hf_hub_download(
                self.source, name, revision=self._commit, local_files_only=self._offline
            )
        except errors.LocalEntryNotFoundError as error:
            cause = error.__cause__
            status = cause.response.status_code if isinstance(cause, errors.HfHubHTTPError) else 0
            if status == 404:  # A mirror does not say whether the file or the model is missing.
                return None
            if status == 403:
                raise self.refusal("the Hugging Face Hub denies access to this model.") from error
            if self._commit and not self._offline:
                logger.warning("Without the Hub, only cached files of %s are used.", self.source)
            self._offline = True
            return None
        except errors.EntryNotFoundError:
            return None
        except errors.GatedRepoError as error:
            raise self.refusal(
                "this model is gated. Accept its terms on its Hugging Face page, then log in by "
                "`hf auth login` or set HF_TOKEN."
            ) from error
        except errors.RepositoryNotFoundError as error:
            raise self.refusal(
                "no file, folder or model on the Hugging Face Hub has this name. Check the "
                "spelling. A private model needs `hf auth login`."
            ) from error
        except errors.HFValidationError as error:
            raise self.refusal("no such file or folder. Check the spelling.") from error
        except Exception as error:  # The client's errors have no common base.
            reason = str(error).partition("\n")[0]
            raise self.refusal(
                f"the download from the Hugging Face Hub failed: {reason}. {_WITHOUT}"
            ) from error
        self._commit = Path(path).parents[name.count("/")].name
        return Path(path)


def _is_shard(name: object) -> bool:
    return isinstance(name, str) and Path(name).name == name and name.endswith(".safetensors")
