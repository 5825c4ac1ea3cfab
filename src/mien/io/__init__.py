"""Files, images, video, tables and stored models. Nothing here knows of faces or meshes."""
