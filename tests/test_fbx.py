import numpy as np
import pytest
from outside import saved, shared

import mien
from mien.asset import flatten
from mien.errors import InputError

SECOND = 46186158000  # FBX's ticks

PARENTS = [(2, 0), (3, 0), (1, 2), (4, 1), (5, 4), (3, 5), (6, 1), (7, 6), (8, 7), (9, 2), (11, 10), (12, 11), (14, 11)]
LINKS = "\n".join(f' C: "OO", {child}, {parent}' for child, parent in PARENTS)

# A quad in centimetres with Z up. Its top follows a bone that rises for a second, and one shape bulges it.
RIG = f"""; FBX 7.4.0 project file
FBXHeaderExtension: {{ FBXVersion: 7400 }}
GlobalSettings: {{ Properties70: {{
 P: "UpAxis", "int", "Integer", "", 2
 P: "UpAxisSign", "int", "Integer", "", 1
 P: "FrontAxis", "int", "Integer", "", 1
 P: "FrontAxisSign", "int", "Integer", "", -1
 P: "CoordAxis", "int", "Integer", "", 0
 P: "CoordAxisSign", "int", "Integer", "", 1
 P: "UnitScaleFactor", "double", "Number", "", 1
}} }}
Objects: {{
 Geometry: 1, "Geometry::card", "Mesh" {{
  Vertices: *12 {{ a: 0,0,0, 100,0,0, 100,0,100, 0,0,100 }}
  PolygonVertexIndex: *4 {{ a: 0,1,2,-4 }}
  LayerElementUV: 0 {{
   MappingInformationType: "ByPolygonVertex"
   ReferenceInformationType: "Direct"
   UV: *8 {{ a: 0,0, 1,0, 1,1, 0,1 }}
  }}
  Layer: 0 {{ LayerElement: {{ Type: "LayerElementUV" TypedIndex: 0 }} }}
 }}
 Model: 2, "Model::card", "Mesh" {{ }}
 Model: 3, "Model::bone", "LimbNode" {{ Properties70: {{ P: "Lcl Translation", "Lcl Translation", "", "A", 0,0,70 }} }}
 Deformer: 4, "Deformer::skin", "Skin" {{ }}
 Deformer: 5, "SubDeformer::top", "Cluster" {{
  Indexes: *2 {{ a: 2,3 }}
  Weights: *2 {{ a: 1,1 }}
  Transform: *16 {{ a: 1,0,0,0, 0,1,0,0, 0,0,1,0, 0,0,-50,1 }}
  TransformLink: *16 {{ a: 1,0,0,0, 0,1,0,0, 0,0,1,0, 0,0,50,1 }}
 }}
 Deformer: 6, "Deformer::shapes", "BlendShape" {{ }}
 Deformer: 7, "SubDeformer::bulge", "BlendShapeChannel" {{ DeformPercent: 0 FullWeights: *1 {{ a: 100 }} }}
 Geometry: 8, "Geometry::bulge", "Shape" {{ Indexes: *1 {{ a: 1 }} Vertices: *3 {{ a: 0,-30,0 }} }}
 Material: 9, "Material::red", "" {{
  ShadingModel: "lambert"
  Properties70: {{ P: "DiffuseColor", "Color", "", "A", 1,0,0 }} }}
 AnimationStack: 10, "AnimStack::rise", "" {{ }}
 AnimationLayer: 11, "AnimLayer::base", "" {{ }}
 AnimationCurveNode: 12, "AnimCurveNode::T", "" {{ Properties70: {{ P: "d|Z", "Number", "", "A", 70 }} }}
 AnimationCurveNode: 14, "AnimCurveNode::DeformPercent", "" {{
  Properties70: {{ P: "d|DeformPercent", "Number", "", "A", 0 }} }}
 AnimationCurve: 13, "AnimCurve::", "" {{
  KeyTime: *2 {{ a: 0,{SECOND} }}
  KeyValueFloat: *2 {{ a: 70,100 }}
  KeyAttrFlags: *1 {{ a: 4 }}
  KeyAttrDataFloat: *4 {{ a: 0,0,0,0 }}
  KeyAttrRefCount: *1 {{ a: 2 }}
 }}
}}
Connections: {{
{LINKS}
 C: "OP", 12, 3, "Lcl Translation"
 C: "OP", 13, 12, "d|Z"
 C: "OP", 14, 7, "DeformPercent"
 C: "OP", 13, 14, "d|DeformPercent"
}}
"""


def test_skin_shape_material_and_take_in_metres_with_y_up(tmp_path):
    (tmp_path / "rig.fbx").write_text(RIG)
    asset = saved(mien.load(tmp_path / "rig.fbx"), tmp_path / "rig.glb")
    surface = flatten(asset, {"bulge": 1})
    assert np.allclose(surface.positions, [[0, 0, 0], [1, 0, 0.3], [1, 1.2, 0], [0, 1.2, 0]], atol=1e-6)
    assert surface.uv.tolist() == [[0, 1], [1, 1], [1, 0], [0, 0]]
    assert surface.materials[0].colour == (1, 0, 0, 1)
    (take,) = asset.document["animations"]
    ends = {
        c["target"]["path"]: asset.accessors[take["samplers"][c["sampler"]]["output"]].values[-1]
        for c in take["channels"]
    }
    assert np.allclose(ends["translation"], (0, 0, 100))
    assert np.allclose(ends["weights"], 1)


def test_a_binary_file_matches_its_gltf_twin_and_is_refused_when_cut(tmp_path):
    path = shared("heads/perry-smith.fbx")
    assert mien.load(path).triangle_count == mien.load(shared("heads/perry-smith.glb")).triangle_count
    (tmp_path / "cut.fbx").write_bytes(path.read_bytes()[:300_000])
    with pytest.raises(InputError, match="cut short"):
        mien.load(tmp_path / "cut.fbx")
