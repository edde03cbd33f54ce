"""The pieces that Stan programs are written with. Each component writes its own share."""
