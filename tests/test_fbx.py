import numpy as np
import pytest
from outside import saved, shared
from PIL import Image

import mien
from mien.asset import flatten
from mien.errors import InputError, MienWarning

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


def loaded(folder, objects="", links="", changes=()):
    """`RIG` with further objects and connections, and with some of its text replaced."""
    text = RIG.replace("}\nConnections: {", f"{objects}\n}}\nConnections: {{\n{links}")
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    (folder / "rig.fbx").write_text(text)
    return saved(mien.load(folder / "rig.fbx"), folder / "rig.glb")


def properties(**values):
    rows = (f'P: "{name}", "", "", "A", {value}' for name, value in values.items())
    return "Properties70: {\n" + "\n".join(rows) + "\n}"


def triangle(number, name, parent=0, more=""):
    """The objects and connections of a mesh node. Its geometry has the next number."""
    objects = f"""
 Model: {number}, "Model::{name}", "Mesh" {{ }}
 Geometry: {number + 1}, "Geometry::", "Mesh" {{
  Vertices: *9 {{ a: 0,0,0, 1,0,0, 0,1,0 }}
  PolygonVertexIndex: *3 {{ a: 0,1,-3 }}
  {more}
 }}"""
    return objects, f' C: "OO", {number}, {parent}\n C: "OO", {number + 1}, {number}\n'


def uv_set(index, name, values):
    return f"""LayerElementUV: {index} {{
   Name: "{name}"
   MappingInformationType: "ByPolygonVertex"
   ReferenceInformationType: "Direct"
   UV: *6 {{ a: {values} }}
  }}
  """


def test_opacity_as_each_exporter_writes_it(tmp_path):
    cases = [
        (0.1, {"TransparentColor": "0.9,0.9,0.9", "TransparencyFactor": 1, "Opacity": 0.1}),
        (0.25, {"TransparentColor": "0.75,0.75,0.75", "TransparencyFactor": 1}),
        (0.5, {"TransparencyFactor": 0.5}),
        (1, {"TransparentColor": "1,1,1"}),
        (1, {"TransparentColor": "0,0,0", "TransparencyFactor": 1}),
    ]
    objects = links = ""
    for k, (_, values) in enumerate(cases, 1):
        mesh, own = triangle(100 * k, f"m{k}")
        objects += f'{mesh}\n Material: {100 * k + 2}, "Material::m", "" {{\nShadingModel: "phong"\n'
        objects += f"{properties(**values)} }}"
        links += f'{own} C: "OO", {100 * k + 2}, {100 * k}\n'
    materials = flatten(loaded(tmp_path, objects, links)).materials[1:]
    assert [one.colour[3] for one in materials] == pytest.approx([opacity for opacity, _ in cases])
    assert [one.blended for one in materials] == [True, True, True, False, False]


@pytest.mark.parametrize(
    ("creator", "values", "expected"),
    [
        ("", {"Scaling": "2,3,1", "Translation": "0.5,0.25,0", "Rotation": "0,0,90"}, (-2.5, 2.25)),
        ("", {"Scaling": "2,3,1", "TextureScalingPivot": "0.5,0.5,0", "UVSwap": 1}, (2, 1.5)),
        ("Blender (stable FBX IO) - 4.2.0 - 5.12.0", {"Scaling": "2,4,1", "Rotation": f"0,0,{np.pi}"}, (-2, -4)),
    ],
)
def test_a_texture_finds_its_uv_set_by_name_and_is_tiled(tmp_path, creator, values, expected):
    Image.new("RGB", (4, 4)).save(tmp_path / "t.png")
    sets = [("map1", "0,0, 0,0, 0,0"), ("second", "1,1, 0,1, 1,0")]
    first, second = (
        triangle(number, "m", more="".join(uv_set(k, *one) for k, one in enumerate(order)))
        for number, order in ((20, sets), (30, sets[::-1]))
    )
    placed = properties(UVSet='"second"', WrapModeU=1, **values)
    objects = f'{first[0]}{second[0]}\n Texture: 40, "Texture::t", "" {{\nRelativeFilename: "t.png"\n{placed} }}'
    links = f'{first[1]}{second[1]} C: "OO", 9, 20\n C: "OO", 9, 30\n C: "OP", 40, 9, "DiffuseColor"\n'
    surface = flatten(loaded(tmp_path, objects, links, [("7400 }", f'7400\n Creator: "{creator}" }}')]))
    assert np.allclose(surface.uv[surface.starts[1:3]], (expected[0], 1 - expected[1]), atol=1e-6)
    assert surface.materials[1].wrap == (33071, 10497)


def test_in_betweens_normal_offsets_and_dual_quaternions(tmp_path):
    between = ' Geometry: 20, "Geometry::half", "Shape" { Indexes: *1 { a: 1 } Vertices: *3 { a: 20,0,0 } }\n'
    normals = """LayerElementNormal: 0 {
   MappingInformationType: "ByVertice"
   ReferenceInformationType: "Direct"
   Normals: *12 { a: 0,-1,0, 0,-1,0, 0,-1,0, 0,-1,0 }
  }
  LayerElementUV: 0"""
    changes = [
        ("FullWeights: *1 { a: 100 }", "FullWeights: *2 { a: 80,100 }"),
        ("DeformPercent: 0", properties(DeformPercent=80)),
        ("a: 0,-30,0 }", "a: 0,-30,0 } Normals: *3 { a: 1,1,0 }"),
        ("LayerElementUV: 0", normals),
        ('"Skin" { }', '"Skin" { SkinningType: "DualQuaternion" }'),
    ]
    with pytest.warns(MienWarning, match="in-betweens of 'bulge'"), pytest.warns(MienWarning, match="dual-quaternion"):
        asset = loaded(tmp_path, between, ' C: "OO", 20, 7', changes)
    assert asset.target_names(asset.parts[0]) == ["bulge", "bulge_at_80"]
    assert np.allclose(flatten(asset).positions[1], (1.2, 0, 0), atol=1e-6)
    full = flatten(asset, {"bulge": 1, "bulge_at_80": 0})
    assert np.allclose([full.positions[1], full.normals[1]], [(1, 0, 0.3), (1, 0, 0)], atol=1e-6)
    (take,) = asset.document["animations"]
    (sampler,) = (take["samplers"][c["sampler"]] for c in take["channels"] if c["target"]["path"] == "weights")
    times, weights = (asset.accessors[sampler[key]].values.ravel() for key in ("input", "output"))
    assert np.allclose(np.interp([0, 1 / 3, 2 / 3, 1], times, weights[1::2]), [0.875, 1, 0.5, 0], atol=1e-5)


@pytest.mark.parametrize(("grouped", "name"), [(False, "card_LOD0"), (False, "far"), (True, "card")])
def test_only_the_finest_level_is_read(tmp_path, grouped, name):
    objects, links = map(
        "".join, zip(triangle(30, "far" if grouped else "far_LOD1", 20), triangle(40, "hat"), strict=True)
    )
    objects += '\n Model: 20, "Model::levels", "Null" { }\n NodeAttribute: 21, "NodeAttribute::", "LodGroup" { }'
    links += ' C: "OO", 20, 0\n' + ' C: "OO", 21, 20' * grouped
    changes = [('"OO", 2, 0', '"OO", 2, 20'), ("Model::card", f"Model::{name}")]
    with pytest.warns(MienWarning, match="only the finest"):
        asset = loaded(tmp_path, objects, links, changes)
    assert {node.get("name", "") for node in asset.document["nodes"]} == {"", "bone", "hat", "levels", name}
    assert asset.triangle_count == 3
    assert flatten(asset).positions[:, 1].max() == pytest.approx(1.2)


def test_a_binary_file_matches_its_gltf_twin_and_is_refused_when_cut(tmp_path):
    path = shared("heads/perry-smith.fbx")
    assert mien.load(path).triangle_count == mien.load(shared("heads/perry-smith.glb")).triangle_count
    (tmp_path / "cut.fbx").write_bytes(path.read_bytes()[:300_000])
    with pytest.raises(InputError, match="cut short"):
        mien.load(tmp_path / "cut.fbx")
