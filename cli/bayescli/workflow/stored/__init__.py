"""What is kept on disk: output folders, and the fits that are saved in them."""
