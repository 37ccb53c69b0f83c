"""Makes Intel PT recordings without the hardware, from programs that are single-stepped."""
