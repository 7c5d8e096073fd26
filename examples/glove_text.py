"""From raw text, through GloVe, to a CNN or an LSTM, beside a linear model on mean vectors.

Sentences by Kotzias et al. 2015; vectors by Pennington, Socher and Manning 2014.
"""

from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline, make_pipeline

from examples.datasets import glove_vectors, load_sentences
from skdl import CNNClassifier, GloveVectorizer, LSTMClassifier, SequenceVectorizer


def main(small: bool = False) -> None:
    texts, labels = load_sentences("imdb")
    X_train, X_test, y_train, y_test = train_test_split(
        texts, labels, stratify=labels, random_state=0
    )
    vectors = glove_vectors()
    linear = make_pipeline(GloveVectorizer(vectors=vectors), LogisticRegression())
    print(f"Mean vectors, held-out: {linear.fit(X_train, y_train).score(X_test, y_test):.3f}")

    epochs = 8 if small else "auto"
    networks = [family(epochs=epochs, random_state=0) for family in (CNNClassifier, LSTMClassifier)]
    pipeline = Pipeline([("words", SequenceVectorizer(vectors=vectors)), ("net", networks[0])])
    grid = {"net": networks, "net__units": [16] if small else [32, 64]}
    search = GridSearchCV(pipeline, grid, cv=2 if small else 3).fit(X_train, y_train)

    results = search.cv_results_
    for params, score in zip(results["params"], results["mean_test_score"], strict=True):
        print(f"{type(params['net']).__name__}, {params['net__units']} units: {score:.3f}")
    print(f"The best network, held-out: {search.score(X_test, y_test):.3f}")

    # A word that no training text holds still has its GloVe vector.
    reviews = ["It is marvellous.", "It is shoddy."]
    for review, (_, positive) in zip(reviews, search.predict_proba(reviews), strict=True):
        print(f"{review} Chance that it is positive: {positive:.3f}")


if __name__ == "__main__":
    main()
