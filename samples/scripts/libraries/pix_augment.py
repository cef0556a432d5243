"""Augments a batch of photographs with dm_pix: a change of colour, and then a rotation."""
import dm_pix as pix
import jax


@jax.jit
@jax.vmap
def augment(key, image):
    hue, saturation, angle = jax.random.split(key, 3)
    image = pix.random_saturation(saturation, pix.random_hue(hue, image, 0.1), 0.7, 1.3)
    return pix.rotate(image, jax.random.uniform(angle, minval=-0.3, maxval=0.3))


if __name__ == "__main__":
    images = jax.random.uniform(jax.random.key(0), (16, 128, 128, 3))
    for seed in range(3):
        print(augment(jax.random.split(jax.random.key(seed), 16), images).mean())
