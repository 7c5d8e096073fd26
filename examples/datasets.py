"""Public data sets for the examples and benchmarks.

A file is read from the folder that ``SKDL_DATA`` names. When it is not there, and its publisher
offers it in that form, it is downloaded once into the user's cache and checked against a pinned
checksum. Texts come as lists of strings, labels as arrays and tables as DataFrames. A data set
with a standard test split comes as ``X_train, y_train, X_test, y_test``.
"""

import csv
import gzip
import io
import os
import tarfile
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

Labelled = tuple[Any, np.ndarray]
Split = tuple[Any, np.ndarray, Any, np.ndarray]


class Download(NamedTuple):
    url: str
    sha256: str  # of the file itself, also where it comes inside an archive
    member: str | None = None


_UCI = "https://archive.ics.uci.edu/static/public/331/sentiment+labelled+sentences.zip"
_CORNELL = "https://www.cs.cornell.edu/people/pabo/movie-review-data/rt-polaritydata.tar.gz"
_UPENN = "https://cogcomp.seas.upenn.edu/Data/QA/QC"
_GITHUB = "https://raw.githubusercontent.com"

DOWNLOADS = {
    "sentiment_labelled/amazon_cells_labelled.txt": Download(
        _UCI,
        "47003fc0a0d4840b00e96e715b6189bad09e7443a3da41c4cbe12ffc79f86ae3",
        "sentiment labelled sentences/amazon_cells_labelled.txt",
    ),
    "sentiment_labelled/imdb_labelled.txt": Download(
        _UCI,
        "aef2e49e3da25714d61175e3a6e68eeef74a20a2f914318dc3be9947ea86512d",
        "sentiment labelled sentences/imdb_labelled.txt",
    ),
    "sentiment_labelled/yelp_labelled.txt": Download(
        _UCI,
        "c76468b7b5c6e56a0804d728345c5f84aa2142ddb214420f61cc9cfd4c00d2ea",
        "sentiment labelled sentences/yelp_labelled.txt",
    ),
    "mr/rt-polarity.neg": Download(
        _CORNELL,
        "4af43bf489620b498a0852c5a8c6a535155dec7985fdfea782b8f7756b957ccc",
        "rt-polaritydata/rt-polarity.neg",
    ),
    "mr/rt-polarity.pos": Download(
        _CORNELL,
        "d79ef14009bbf87cd6be21f91c3ea1a3cbcb73b34dfb4231aef7bbcd7677abc4",
        "rt-polaritydata/rt-polarity.pos",
    ),
    "trec/train_5500.label": Download(
        f"{_UPENN}/train_5500.label",
        "9e4c8bdcaffb96ed61041bd64b564183d52793a8e91d84fc3a8646885f466ec3",
    ),
    "trec/TREC_10.label": Download(
        f"{_UPENN}/TREC_10.label",
        "033f22c028c2bbba9ca682f68ffe204dc1aa6e1cf35dd6207f2d4ca67f0d0e8e",
    ),
    "california_housing.csv": Download(
        f"{_GITHUB}/ageron/data/main/housing/housing.csv",
        "2364609dc48bec7df3ba9dbb7041478e704ecddcee70ef1827ec3fc49d22c0cc",
    ),
    "penguins.csv": Download(
        f"{_GITHUB}/allisonhorst/palmerpenguins/main/inst/extdata/penguins.csv",
        "f204db2c753b0937caac3cb35258562c14f073e4bbc76be24b4c51ce22767a93",
    ),
    "daily-min-temperatures.csv": Download(
        f"{_GITHUB}/jbrownlee/Datasets/master/daily-min-temperatures.csv",
        "8b9de63ed6789492bf497625e7f9beb96a63d367b4b0a21754006f749fa5e5da",
    ),
}
DEBIAN_FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")


def load_sentences(site: str = "imdb") -> Labelled:
    """1,000 review sentences from "imdb", "yelp" or "amazon_cells" (Kotzias et al. 2015)."""
    if site not in (sites := ("imdb", "yelp", "amazon_cells")):
        raise ValueError(f"site must be one of {sites}, got {site!r}.")
    path = _fetch(f"sentiment_labelled/{site}_labelled.txt")
    # Stray quotation marks would otherwise merge rows.
    table = pd.read_csv(path, sep="\t", names=["text", "label"], quoting=csv.QUOTE_NONE)
    return table["text"].tolist(), table["label"].to_numpy()


def load_mr() -> Labelled:
    """10,662 movie review sentences, 0 (negative) then 1 (Pang and Lee 2005)."""
    negative, positive = _lines("mr/rt-polarity.neg"), _lines("mr/rt-polarity.pos")
    return negative + positive, np.repeat([0, 1], [len(negative), len(positive)])


def load_trec() -> Split:
    """5,452 + 500 questions in six coarse classes (Li and Roth 2002)."""

    def read(name: str) -> Labelled:
        rows = [line.split(" ", 1) for line in _lines(name)]
        return [text for _, text in rows], np.array([label.split(":")[0] for label, _ in rows])

    return *read("trec/train_5500.label"), *read("trec/TREC_10.label")


def load_imdb() -> Split:
    """25,000 + 25,000 movie reviews (Maas et al. 2011)."""
    content = "the reviews of Maas et al. 2011, with the columns text, label, split (train or test)"
    return _split_texts(pd.read_csv(_supplied("imdb.csv.gz", content)))


def load_reuters() -> Split:
    """9,100 newswires in 52 topics (Lewis's Reuters-21578; selection by Cardoso-Cachopo 2007)."""
    content = "Reuters R52, with the columns text, label, split (train or test)"
    return _split_texts(pd.read_csv(_supplied("reuters_r52.csv.gz", content)))


def load_california() -> Labelled:
    """20,640 districts and their house values (Pace and Barry 1997; Géron's variant)."""
    return _pop_target(pd.read_csv(_fetch("california_housing.csv")), "median_house_value")


def load_boston() -> Labelled:
    """506 tracts and their house values (Harrison and Rubinfeld 1978).

    Only for comparison with published figures: column B encodes a racist assumption.
    """
    content = "the table of Harrison and Rubinfeld 1978, with a header and the target MEDV"
    return _pop_target(pd.read_csv(_supplied("boston_housing.csv", content)), "MEDV")


def load_adult() -> Split:
    """48,842 census rows, with categories and missing values (Becker and Kohavi 1996)."""
    content = "UCI's Adult table, with a header, the target income and split (train or test)"
    train, test = _train_and_test(pd.read_csv(_supplied("adult.csv.gz", content)))
    return *_pop_target(train, "income"), *_pop_target(test, "income")


def load_penguins() -> Labelled:
    """344 penguins sorted by species, with missing values (Horst, Hill and Gorman 2020)."""
    return _pop_target(pd.read_csv(_fetch("penguins.csv")), "species")


def load_temperatures() -> pd.Series:
    """Melbourne's daily minima, 1981-1990, less two days (Australian Bureau of Meteorology)."""
    path = _fetch("daily-min-temperatures.csv")
    return pd.read_csv(path, index_col="Date", parse_dates=True)["Temp"]


def load_etth1() -> pd.DataFrame:
    """17,420 hours of seven series from a power transformer; target OT (Zhou et al. 2021)."""
    path = _supplied("ETTh1.csv.gz", "the ETTh1.csv of Zhou et al. 2021, gzipped")
    return pd.read_csv(path, index_col="date", parse_dates=True)


def load_ucr(name: str) -> Split:
    """GunPoint or BasicMotions as (samples, time, channels) (Dau 2019; Bagnall 2018)."""
    content = f"{name} from the UCR and UEA archives, as X_train, y_train, X_test and y_test"
    with np.load(_supplied(f"ucr/{name}.npz", content)) as arrays:
        return arrays["X_train"], arrays["y_train"], arrays["X_test"], arrays["y_test"]


def load_fashion_mnist() -> Split:
    """60,000 + 10,000 images of (28, 28) bytes, ten classes (Xiao, Rasul and Vollgraf 2017)."""
    found = _local("train-images-idx3-ubyte.gz")
    folder = found.parent if found else DEBIAN_FASHION_MNIST
    if not folder.is_dir():
        from keras.datasets import fashion_mnist

        train, test = fashion_mnist.load_data()
        return *train, *test

    def read(part: str) -> Labelled:
        images = _idx(folder / f"{part}-images-idx3-ubyte.gz")
        return images, _idx(folder / f"{part}-labels-idx1-ubyte.gz")

    return *read("train"), *read("t10k")


def glove_vectors() -> str:
    """What to pass as ``vectors=`` for 50-d GloVe (Pennington, Socher and Manning 2014)."""
    found = _local("glove.6B.50d.top100k.txt.gz") or _local("glove.6B.50d.txt")
    return str(found or "glove-wiki-gigaword-50")


def _local(name: str) -> Path | None:
    folder = os.environ.get("SKDL_DATA")
    return Path(folder, name) if folder and Path(folder, name).is_file() else None


def _supplied(name: str, content: str) -> Path:
    if found := _local(name):
        return found
    raise FileNotFoundError(
        f"{name} is not downloaded for you. Put it in a folder, and set SKDL_DATA to that folder "
        f"(it is now {os.environ.get('SKDL_DATA') or 'unset'}). The file holds {content}."
    )


def _fetch(name: str) -> Path:
    if found := _local(name):
        return found
    import pooch

    url, sha256, member = DOWNLOADS[name]

    def download_member(url: str, output_file: str, caller: Any) -> None:
        archive = io.BytesIO()
        pooch.HTTPDownloader()(url, archive, caller)
        archive.seek(0)
        if url.endswith(".zip"):
            Path(output_file).write_bytes(zipfile.ZipFile(archive).read(member))
        else:
            with tarfile.open(fileobj=archive) as tar:
                Path(output_file).write_bytes(tar.extractfile(member).read())

    cache = pooch.os_cache("skdl-datasets")
    downloader = download_member if member else None
    try:
        return Path(pooch.retrieve(url, sha256, Path(name).name, cache, downloader=downloader))
    except OSError as error:
        raise OSError(
            f"Could not download {url}. Try again, or set SKDL_DATA to a folder that holds {name}."
        ) from error


def _lines(name: str) -> list[str]:
    # Bytes split at line ends only; decoded text would also split at Latin-1's 0x85.
    return [line.decode("latin-1") for line in _fetch(name).read_bytes().splitlines()]


def _idx(path: Path) -> np.ndarray:
    raw = gzip.decompress(path.read_bytes())
    axes = raw[3]
    shape = np.frombuffer(raw, ">u4", count=axes, offset=4)
    return np.frombuffer(raw, np.uint8, offset=4 + 4 * axes).reshape(shape)


def _pop_target(table: pd.DataFrame, target: str) -> Labelled:
    return table.drop(columns=target), table[target].to_numpy()


def _train_and_test(table: pd.DataFrame) -> list[pd.DataFrame]:
    return [table[table["split"] == part].drop(columns="split") for part in ("train", "test")]


def _split_texts(table: pd.DataFrame) -> Split:
    train, test = ((t["text"].tolist(), t["label"].to_numpy()) for t in _train_and_test(table))
    return *train, *test
