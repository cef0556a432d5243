"""Trains a small Flax NNX transformer with Optax, in bfloat16 and with remat, then filters a next token's logits."""
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx

BATCH, TOKENS, DIM, VOCAB = 16, 8, 32, 16000


class Block(nnx.Module):
    def __init__(self, rngs):
        self.norm = nnx.LayerNorm(DIM, rngs=rngs)
        self.attention = nnx.MultiHeadAttention(4, DIM, decode=False, dtype=jnp.bfloat16, rngs=rngs)
        self.up, self.down = nnx.Linear(DIM, 4 * DIM, rngs=rngs), nnx.Linear(4 * DIM, DIM, rngs=rngs)
        self.dropout = nnx.Dropout(0.1, rngs=rngs)

    def __call__(self, x):
        x = x + self.attention(self.norm(x), mask=nnx.make_causal_mask(x[..., 0]))
        return x + self.dropout(self.down(jax.checkpoint(nnx.gelu)(self.up(x))))


class Transformer(nnx.Module):
    def __init__(self, rngs):
        self.embed = nnx.Embed(VOCAB, DIM, rngs=rngs)
        self.first, self.second = Block(rngs), Block(rngs)

    def __call__(self, tokens):
        return self.embed.attend(self.second(self.first(self.embed(tokens)))[:, -1])


@nnx.jit
def train_step(model, optimizer, tokens, targets):
    def loss(model):
        return optax.softmax_cross_entropy_with_integer_labels(model(tokens), targets).mean()

    value, grads = nnx.value_and_grad(loss)(model)
    optimizer.update(model, grads)
    return value


@nnx.jit
def sample_step(model, tokens):
    logits = model(tokens)
    cutoff = jax.lax.top_k(logits, 40)[0][:, -1:]
    return jax.nn.softmax(jnp.where(logits < cutoff, -jnp.inf, logits))


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    model = Transformer(nnx.Rngs(0))
    optimizer = nnx.Optimizer(model, optax.adamw(1e-3), wrt=nnx.Param)
    tokens, targets = rng.integers(0, VOCAB, (BATCH, TOKENS)), rng.integers(0, VOCAB, BATCH)
    for _ in range(2):
        print("loss", train_step(model, optimizer, tokens, targets))
    model.eval()
    for _ in range(3):
        print("max p", sample_step(model, tokens).max())
