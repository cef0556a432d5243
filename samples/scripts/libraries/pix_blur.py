"""Blurs and sharpens a batch of photographs with dm_pix."""
import dm_pix as pix
import jax


@jax.jit
def unsharp_mask(images):
    blurred = pix.gaussian_blur(images, sigma=2.0, kernel_size=9)
    return pix.adjust_gamma(jax.numpy.clip(2 * images - blurred, 0, 1), 0.9)


if __name__ == "__main__":
    for seed in range(3):
        print(unsharp_mask(jax.random.uniform(jax.random.key(seed), (16, 224, 224, 3))).mean())
