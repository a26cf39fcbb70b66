"""What every page's server needs: access, guards, and a thread."""
