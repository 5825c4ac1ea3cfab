"""HTML reports, the WebGL viewer, and the parts that all servers share. Nothing here knows about faces."""
