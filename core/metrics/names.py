"""The names of metrics."""

SPELLINGS = {
    **{"_at_10": "@10", "next_item": "next-item", "roc_auc": "ROC-AUC"},
    **{word: word.upper() for word in ("ndcg", "rmse", "mae", "f1")},
}


def name_of(key: str) -> str:
    """A metric's name for a reader, as its measure has it: `NDCG@10` for `ndcg_at_10`."""
    for word, spelling in SPELLINGS.items():
        key = key.replace(word, spelling)
    return key.replace("_", " ")
