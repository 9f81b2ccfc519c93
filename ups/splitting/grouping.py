"""The groups that a split keeps whole: those that the data names, and sets of copies."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ups.splitting.sampling import hash_strings


def assign_groups(table: pa.Table, is_given_label: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each sample's group id and hash key.

    A sample with no named group joins the group of its copies. Two named groups are never merged,
    since a few shared images, such as blank frames, would chain all of them into one.

    Args:
        table: Has the columns `group`, `digest` and `duplicate_group`.
        is_given_label: Such a sample is preferred as the source of its copies' key, so that adding
            a copy to the pool does not change its split.
    """
    names = table["group"]
    has_name = names.is_valid().to_numpy()
    keys = hash_strings(pc.coalesce(names, table["digest"]).to_numpy())
    _, duplicate_ids = np.unique(table["duplicate_group"].to_numpy(), return_inverse=True)
    preference_order = np.lexsort((keys, ~is_given_label, ~has_name))
    _, first_indices = np.unique(duplicate_ids[preference_order], return_index=True)
    representatives = preference_order[first_indices][duplicate_ids]
    keys = np.where(has_name, keys, keys[representatives])
    return np.unique(keys, return_inverse=True)[1], keys
