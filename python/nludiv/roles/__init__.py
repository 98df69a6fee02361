"""What each column of a sheet means. `resolver.resolve` decides that, once, for every command."""
