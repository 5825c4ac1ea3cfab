"""What every server that collects answers needs: routes, guards, sessions and a store."""
