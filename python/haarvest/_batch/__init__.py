"""Detection over many images: sources → inputs → images → results."""
