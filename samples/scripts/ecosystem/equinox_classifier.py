"""Trains an Equinox convolutional classifier under filter_jit, with donation, typed keys and a custom_vjp."""
import equinox as eqx
import jax
import jax.numpy as jnp
import optax


@jax.custom_vjp
def clip_gradient(x):
    return x


clip_gradient.defvjp(lambda x: (x, None), lambda _, g: (jnp.clip(g, -1.0, 1.0),))


class Classifier(eqx.Module):
    conv: eqx.nn.Conv2d
    pool: eqx.nn.MaxPool2d
    dropout: eqx.nn.Dropout
    head: eqx.nn.Linear

    def __init__(self, key):
        first, second = jax.random.split(key)
        self.conv, self.head = eqx.nn.Conv2d(1, 4, 3, key=first), eqx.nn.Linear(4 * 5 * 5, 10, key=second)
        self.pool, self.dropout = eqx.nn.MaxPool2d(2, 2), eqx.nn.Dropout(0.2)

    def __call__(self, image, key):
        features = self.pool(jax.nn.relu(self.conv(image))).ravel()
        return self.head(self.dropout(clip_gradient(features), key=key))


optimizer = optax.sgd(0.1, momentum=0.9)


@eqx.filter_jit(donate="all-except-first")
def update(batch, model, state, key):
    def loss(model):
        logits = jax.vmap(model)(batch[0], jax.random.split(key, len(batch[0])))
        return optax.softmax_cross_entropy_with_integer_labels(logits, batch[1]).mean()

    value, grads = eqx.filter_value_and_grad(loss)(model)
    changes, state = optimizer.update(grads, state)
    return eqx.apply_updates(model, changes), state, value


if __name__ == "__main__":
    model = Classifier(jax.random.key(0))
    state = optimizer.init(eqx.filter(model, eqx.is_array))
    batch = jax.random.normal(jax.random.key(1), (32, 1, 12, 12)), jnp.arange(32) % 10
    for step in range(3):
        model, state, value = update(batch, model, state, jax.random.key(step))
        print("loss", value)
