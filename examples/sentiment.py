"""Tunes a dense network on the word counts of IMDb sentences (Kotzias et al. 2015)."""

from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline

from examples.datasets import load_sentences
from skdl import DenseClassifier, SearchDisplay


def main(small: bool = False) -> None:
    texts, labels = load_sentences("imdb")
    X_train, X_test, y_train, y_test = train_test_split(
        texts, labels, stratify=labels, random_state=0
    )
    pipeline = Pipeline([("words", CountVectorizer()), ("net", DenseClassifier(random_state=0))])
    grid = {"net__layers": [1] if small else [1, 2], "net__units": [16] if small else [5, 16, 64]}
    search = GridSearchCV(pipeline, grid, cv=2 if small else 5).fit(X_train, y_train)

    print(f"Best in cross-validation, at {search.best_score_:.3f}: {search.best_params_}")
    print(f"Held-out accuracy: {search.score(X_test, y_test):.3f}")
    reviews = ["A wonderful film with a great cast.", "Bad acting and an awful script."]
    for review, (_, positive) in zip(reviews, search.predict_proba(reviews), strict=True):
        print(f"{review} Chance that it is positive: {positive:.3f}")

    display = SearchDisplay.from_estimator(search, x="net__units", y="net__layers")
    display.figure_.savefig("sentiment.png")
    print("Saved sentiment.png")


if __name__ == "__main__":
    main()
