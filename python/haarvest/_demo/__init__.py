"""The example files of `haarvest demo`. All but one photo are drawn from a seed, so the package stays small."""
