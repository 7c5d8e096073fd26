import json

import numpy as np
import pytest

WORDS = "[PAD] [UNK] [CLS] [SEP] a good bad film plot very super ##b , !"
WINDOW, DIM = 12, 8


class TinyModel:
    """A token's vector is its embedding, plus its position's, plus the largest in its window."""

    def __init__(self, seed=0):
        self.words = WORDS.split()
        random = np.random.default_rng(seed)
        self.table = random.normal(size=(len(self.words), DIM)).astype(np.float32)
        self.positions = random.normal(size=(WINDOW, DIM)).astype(np.float32) / 10

    def vectors(self, tokens):
        embedded = self.table[[self.words.index(token) for token in tokens]]
        return embedded + self.positions[: len(tokens)] + embedded.max(axis=0)

    def save(
        self, folder, file="onnx/model.onnx", quantised=False, output="last_hidden_state", **how
    ):
        onnx = pytest.importorskip("onnx")
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        onnx.save(self._network(onnx, quantised, output), folder / file, **how)
        (folder / "config.json").write_text(json.dumps({"max_position_embeddings": WINDOW}))
        (folder / "tokenizer_config.json").write_text(json.dumps({"model_max_length": 1e30}))
        (folder / "tokenizer.json").write_text(json.dumps(self._tokenizer()))
        return folder

    def _network(self, onnx, quantised, output):
        ending = "result = Identity(mixed)"
        if quantised:
            ending = """small, scale, zero = DynamicQuantizeLinear(mixed)
                result = DequantizeLinear(small, scale, zero)"""
        model = onnx.parser.parse_model(f"""
            <ir_version: 8, opset_import: ["" : 17]>
            tiny (int64[B, T] input_ids, int64[B, T] attention_mask)
                => (float[B, T, {DIM}] {output})
            {{
                embedded = Gather(table, input_ids)
                first = Constant<value = int64[1] {{0}}>()
                length = Shape<start = 1>(attention_mask)
                places = Slice(positions, first, length)
                placed = Add(embedded, places)
                context = ReduceMax<axes = [1]>(embedded)
                mixed = Add(placed, context)
                {ending}
                {output} = Identity(result)
            }}""")
        for name in ("table", "positions"):
            model.graph.initializer.append(onnx.numpy_helper.from_array(getattr(self, name), name))
        return model

    def _tokenizer(self):
        return {
            "version": "1.0",
            "truncation": {
                "direction": "Right",
                "max_length": 5,
                "strategy": "LongestFirst",
                "stride": 0,
            },
            "added_tokens": [],
            "normalizer": {"type": "Lowercase"},
            "pre_tokenizer": {"type": "BertPreTokenizer"},
            "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
            "model": {
                "type": "WordPiece",
                "unk_token": "[UNK]",
                "continuing_subword_prefix": "##",
                "max_input_chars_per_word": 100,
                "vocab": {word: id_ for id_, word in enumerate(self.words)},
            },
        }


@pytest.fixture
def tiny():
    for library in ("onnxruntime", "tokenizers", "huggingface_hub"):
        pytest.importorskip(library)
    return TinyModel


@pytest.fixture
def folder(tiny, tmp_path):
    return tiny().save(tmp_path / "model")


@pytest.fixture
def texts():
    random = np.random.default_rng(0)
    words = ["a", "good", "bad", "film", "plot", "very", "superb"]
    drawn = (" ".join(random.choice(words, random.integers(1, 6))) for _ in range(60))
    return list(dict.fromkeys(drawn))


@pytest.fixture
def batches(monkeypatch):
    """The ids of each batch that was encoded."""
    from skdl.text.contextual.network import Network

    seen, run = [], Network.__call__
    monkeypatch.setattr(Network, "__call__", lambda self, ids: seen.append(ids) or run(self, ids))
    return seen
