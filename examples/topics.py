"""Six kinds of question (Li and Roth 2002), and what class weights do for the rare one.

A weight wins a class the doubtful rows. "What is X?" can ask for a description (DESC) or for an
abbreviation's meaning (ABBR, under 2% of the questions), and "balanced" hands it to ABBR.
"""

import matplotlib.pyplot as plt
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import ConfusionMatrixDisplay, accuracy_score, balanced_accuracy_score
from sklearn.pipeline import make_pipeline

from examples.datasets import load_trec
from skdl import DenseClassifier


def main(small: bool = False) -> None:
    X_train, y_train, X_test, y_test = load_trec()
    figure, axes = plt.subplots(1, 3, figsize=(14, 5), layout="constrained")
    for class_weight, ax in zip((None, {"ABBR": 3}, "balanced"), axes, strict=True):
        pipeline = make_pipeline(
            TfidfVectorizer(ngram_range=(1, 2), min_df=2),
            DenseClassifier(
                class_weight=class_weight, epochs=2 if small else "auto", random_state=0
            ),
        )
        predicted = pipeline.fit(X_train, y_train).predict(X_test)
        title = f"class_weight={class_weight!r}"
        print(f"{title}, accuracy: {accuracy_score(y_test, predicted):.3f}")
        print(f"{title}, mean recall: {balanced_accuracy_score(y_test, predicted):.3f}")
        one_scale = {"vmin": 0, "vmax": 100}  # so that a count has the same colour in each panel
        ConfusionMatrixDisplay.from_predictions(
            y_test, predicted, ax=ax, cmap="Blues", colorbar=False, im_kw=one_scale
        )
        ax.set_title(title)
    figure.savefig("topics.png")
    print("Saved topics.png")


if __name__ == "__main__":
    main()
