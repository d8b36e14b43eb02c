"""The method `evolve-classic`, and the Haar features on intensity that `viola-jones` shares with it."""
