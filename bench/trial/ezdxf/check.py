"""The five symptoms, tried as the users who report them would."""

import io

import ezdxf
import pytest
from ezdxf import xref
from ezdxf.addons.drawing import Frontend, RenderContext
from ezdxf.addons.drawing.properties import LayoutProperties
from ezdxf.addons.drawing.recorder import Recorder
from ezdxf.math import Vec3


def drawn(doc, **options):
    """All that the drawing add-on sends to its backend for the modelspace."""
    recorder = Recorder()
    Frontend(RenderContext(doc), recorder).draw_layout(doc.modelspace(), **options)
    return [record for record, _ in recorder.player().recordings()]


def test_a_layers_dashes_survive_custom_layout_properties():
    doc = ezdxf.new()
    doc.linetypes.add("GAPS", pattern=[3, 2, -1])
    doc.layers.add("fence", linetype="GAPS")
    doc.modelspace().add_line((0, 0), (30, 0), dxfattribs={"layer": "fence"})
    white = LayoutProperties.from_layout(doc.modelspace())
    white.set_colors("#ffffff")
    (usual,) = drawn(doc)
    (custom,) = drawn(doc, layout_properties=white)
    assert type(custom) is type(usual)
    assert len(custom.lines) == len(usual.lines) > 2


def test_a_block_with_an_empty_polyline_is_loaded():
    source, target = ezdxf.new(), ezdxf.new()
    source.blocks.new("ODD").add_polyline2d([])
    source.modelspace().add_blockref("ODD", (1, 1))
    xref.load_modelspace(source, target)
    assert [entity.dxftype() for entity in target.blocks.get("ODD")] == ["POLYLINE"]


def test_a_solid_and_its_copy_move_apart():
    doc = ezdxf.new("R2010")
    solid = doc.modelspace().add_3dsolid()
    solid.sat = ["data"]
    solid.translate(1, 0, 0)
    twin = solid.copy()
    doc.modelspace().add_entity(twin)
    twin.translate(0, 5, 0)
    doc.write(io.StringIO())
    places = sorted(insert.dxf.insert for insert in doc.modelspace().query("INSERT"))
    assert places == [Vec3(1, 0, 0), Vec3(1, 5, 0)]


def test_a_hatch_pattern_scales_only_with_the_hatch():
    hatch = ezdxf.new().modelspace().add_hatch()
    hatch.paths.add_polyline_path([(0, 0), (9, 0), (9, 9)])
    hatch.set_pattern_fill("ANSI31", scale=2)
    spacing = hatch.pattern.lines[0].offset.magnitude
    hatch.translate(4, 0, 0)
    assert hatch.pattern.lines[0].offset.magnitude == pytest.approx(spacing)
    hatch.scale_uniform(3)
    assert hatch.pattern.lines[0].offset.magnitude == pytest.approx(3 * spacing)
    assert hatch.dxf.pattern_scale == pytest.approx(6)


def test_a_wide_polyline_with_a_tiny_segment_is_drawn():
    doc = ezdxf.new()
    points = [(-9, 0), (0, 0), (1e-10, 1e-10), (9, 0)]
    doc.modelspace().add_lwpolyline(points, dxfattribs={"const_width": 2})
    assert drawn(doc)
