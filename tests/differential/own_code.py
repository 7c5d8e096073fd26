"""The kinds of layer, loss, metric and callback that users write themselves."""

from skdl.backend import keras, ops


class Gate(keras.layers.Layer):
    """Has a weight, adds a penalty, and looks across rows."""

    def build(self, shape):
        self.gain = self.add_weight(shape=(shape[-1],), name="gain")

    def call(self, x):
        self.add_loss(0.01 * ops.mean(ops.square(ops.cast(x, "float32"))))
        return (x - 0.5 * ops.mean(x, axis=0)) * ops.sigmoid(self.gain)


def spread_loss(y_true, y_pred):
    errors = y_true - y_pred
    return ops.mean(ops.square(errors), axis=-1) + ops.var(errors)


class LargestOutput(keras.metrics.Metric):
    def __init__(self, **options):
        super().__init__(**options)
        self.largest = self.add_variable((), "zeros", name="largest")

    def update_state(self, y_true, y_pred, sample_weight=None):
        found = ops.cast(ops.max(ops.abs(y_pred)), self.dtype)
        self.largest.assign(ops.maximum(self.largest, found))

    def result(self):
        return self.largest + 0  # the variable itself would go on changing in the logs


class Recorder(keras.callbacks.Callback):
    """Reads the model, and writes to the logs."""

    def on_train_begin(self, logs=None):
        self.seen = [self.params["epochs"], self.params["steps"]]

    def on_test_end(self, logs=None):
        self.seen.append(logs["loss"])

    def on_epoch_end(self, epoch, logs=None):
        logs["size"] = float(abs(self.model.get_weights()[-2].astype("float32")).sum())
        self.seen += [epoch, int(self.model.optimizer.iterations)]

    def on_train_end(self, logs=None):
        self.seen.append(logs["loss"])


class Shrink(keras.callbacks.Callback):
    """Changes the weights in one hook."""

    def __init__(self, hook):
        super().__init__()
        setattr(self, hook, self._shrink)

    def _shrink(self, *_, **__):
        for weight in self.model.trainable_weights:
            weight.assign(weight * 0.9)


class ResetStates(keras.callbacks.Callback):
    def on_epoch_begin(self, epoch, logs=None):
        for layer in self.model.layers:
            if getattr(layer, "stateful", False):
                layer.reset_state()


def halve(epoch, rate):
    return rate / 2 if epoch else rate


def note_epoch(epoch, logs):
    logs["epoch_number"] = epoch
