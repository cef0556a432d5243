"""Decodes latent images with an Equinox decoder of transposed convolutions."""
import equinox as eqx
import jax


class Decoder(eqx.Module):
    layers: list

    def __init__(self, key):
        widths, keys = (64, 32, 16, 3), jax.random.split(key, 3)
        self.layers = [
            eqx.nn.ConvTranspose2d(wide, narrow, 4, stride=2, padding=1, key=key)
            for wide, narrow, key in zip(widths, widths[1:], keys)
        ]

    def __call__(self, x):
        for layer in self.layers[:-1]:
            x = jax.nn.relu(layer(x))
        return jax.nn.sigmoid(self.layers[-1](x))


@eqx.filter_jit
def decode(model, latents):
    return jax.vmap(model)(latents)


if __name__ == "__main__":
    model = Decoder(jax.random.key(0))
    for seed in range(3):
        print(decode(model, jax.random.normal(jax.random.key(seed), (32, 64, 8, 8))).mean())
