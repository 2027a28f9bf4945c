"""Real sites: latitude and longitude, map coordinates, heights above the sea, and exports as they come."""

import json
import math
import re
import subprocess
import sys

import numpy as np
import pytest
from agreement import every_backend
from command_line import run
from hypothesis import given, settings
from hypothesis import strategies as st
from places import DATA
from pyproj import Geod, Transformer

import uavfl
from uavfl.results.plan_files import read_plan
from uavfl.scenario import parse_override
from uavfl.scenario.checks import input_checks
from uavfl.scenario.geography import to_degrees
from uavfl.util.numerals import read_degrees

SITES = DATA / "sites"
FLAT, SLOPE = 8.6777693, 8.9498019
IN_METRES = ["clean", "no-area", "quoted", "spaces", "suffixes", "unicode-text", "utm", "utm-origin", "windows"]
IN_DEGREES = ["above-sea", "lat-lng", "longitude-first", "points"]
CLEAN = uavfl.load(SITES / "clean.toml").devices.position[:, :2]
LATITUDE, LONGITUDE = np.loadtxt(SITES / "lat-lng.csv", delimiter=",", skiprows=1)[:, 1:].T
HEIGHTS = uavfl.load(SITES / "slope.toml").devices.position[:, 2]
HOME = {"latitude": 52.2337, "longitude": 6.8401}
WGS84 = Geod(ellps="WGS84")


def site(name="lat-lng", **overrides):
    return uavfl.load(SITES / f"{name}.toml", {key.replace("__", "."): value for key, value in overrides.items()})


@pytest.fixture
def table(tmp_path):
    def loaded(columns, **overrides):
        columns = list(columns.items()) if isinstance(columns, dict) else columns
        rows = zip(*([heading, *cells] for heading, cells in columns), strict=True)
        (tmp_path / "t.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows), encoding="utf-8")
        return site(devices__file=tmp_path / "t.csv", **overrides)

    return loaded


@pytest.fixture
def geojson(tmp_path):
    def loaded(geometries, properties=None, more=(), **overrides):
        features = [
            {"type": "Feature", "geometry": geometry, "properties": properties and properties(i)}
            for i, geometry in enumerate(geometries)
        ]
        (tmp_path / "t.geojson").write_text(
            json.dumps({"type": "FeatureCollection", "features": features, **dict(more)})
        )
        return site(devices__file=tmp_path / "t.geojson", **overrides)

    return loaded


def points(*columns):
    return [{"type": "Point", "coordinates": row} for row in np.column_stack(columns).tolist()]


def assert_same_site(scenario, heights=0):
    assert scenario.devices.position[:, :2] == pytest.approx(site().devices.position[:, :2], abs=0.02)
    assert scenario.devices.position[:, 2] == pytest.approx(heights)


@every_backend
@pytest.mark.parametrize(
    ("name", "energy", "tolerance"),
    [
        *((name, FLAT, 1e-6) for name in IN_METRES),
        *((name, FLAT, 1e-4) for name in IN_DEGREES),
        ("slope", SLOPE, 1e-6),
        ("slope-above-sea", SLOPE, 1e-4),
    ],
)
def test_one_site_saved_in_many_ways(name, energy, tolerance, backend):
    result = uavfl.solve(site(name), backend)
    assert (result.status, result.checks) == ("optimal", ())
    assert result.objective == pytest.approx(energy, rel=tolerance)


@pytest.mark.parametrize(
    ("name", "key"),
    [("degrees-as-metres", "devices.latitude"), ("far-from-area", "area.origin"), ("underground", "area.ground")],
)
def test_a_slip_is_refused_with_the_key_that_mends_it(name, key):
    done = run("solve", SITES / f"{name}.toml")
    assert (done.exit_code, key in done.stderr) == (2, True)


@pytest.mark.parametrize("name", ["windows", "unicode-text", "quoted", "points"])
def test_names_keep_their_accents(name):
    assert site(name).devices.names[:3] == ("Tor Süd", "Gerät 2", "château d'eau")


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.sampled_from([-90, -89.999, -33, 0, 78.2, 89.999]), st.sampled_from([-180, -179.997, -70, 0, 179.996]))
def test_a_site_keeps_its_distances_anywhere_on_earth(latitude, longitude):
    east, north = (CLEAN - 700).T
    bearings, distances = np.degrees(np.arctan2(east, north)), np.hypot(east, north)
    longitudes, latitudes, _ = WGS84.fwd([longitude] * 6, [latitude] * 6, bearings, distances)
    scenario = site(devices__file=None, devices__latitude=latitudes, devices__longitude=longitudes)
    found, expected = (np.linalg.norm(at[:, None] - at, axis=2) for at in (scenario.devices.position[:, :2], CLEAN))
    assert found == pytest.approx(expected, abs=1e-3)


def test_the_result_says_where_on_earth_to_fly(tmp_path):
    result, in_metres = uavfl.solve(site()), uavfl.solve(site("clean"))
    [(latitude, longitude)] = result.uav_deg
    distances = WGS84.inv([longitude] * 6, [latitude] * 6, LONGITUDE, LATITUDE)[2]
    assert distances == pytest.approx(np.linalg.norm(CLEAN - in_metres.plan.uav_m[0, :2], axis=1), abs=0.05)
    assert f"latitude {latitude:.6f}, longitude {longitude:.6f}" in run("solve", SITES / "lat-lng.toml").stdout
    for name in ("r.json", "r.mat"):
        result.save(tmp_path / name)
        assert uavfl.Result.load(tmp_path / name).to_dict() == result.to_dict()
    assert result.to_dict()["uav_deg"] == [[latitude, longitude]]


def shifted_farm(east, north):
    farm = uavfl.load("farm")

    def metres(values):
        return [f"{value} m" for value in values]

    moved = {
        key: metres(np.add(at, (east, north))) for key, at in (("uav.start", farm.uav.start), ("uav.end", farm.uav.end))
    }
    x, y = (farm.devices.position[:, :2] + (east, north)).T
    return uavfl.load(
        farm, moved | {"area.origin": metres((east, north)), "devices.x": metres(x), "devices.y": metres(y)}
    )


@every_backend
def test_a_map_offset_costs_no_accuracy(backend):
    offset = (-3_520_000, 9_789_000)
    near, far = uavfl.solve(uavfl.load("farm"), backend), uavfl.solve(shifted_farm(*offset), backend)
    assert far.status == "optimal"
    assert far.objective == pytest.approx(near.objective, rel=1e-9 if backend == "newton" else 1e-6)
    assert far.plan.uav_m - (*offset, 0) == pytest.approx(near.plan.uav_m, abs=0.1)
    assert far.binding == near.binding
    assert "devices.x" not in far.sensitivities


def test_verify_and_the_twin_work_in_map_coordinates():
    scenario = shifted_farm(352_000, 5_789_000)
    plan = uavfl.solve(scenario).plan
    assert uavfl.verify(scenario, plan).valid
    assert "area.size" in [one.key for one in uavfl.verify(scenario, uavfl.solve(uavfl.load("farm")).plan).violations]
    near, far = (uavfl.simulate(one, seed=1).twin for one in (uavfl.load("farm"), scenario))
    assert far.energy_j == pytest.approx(near.energy_j, rel=1e-4)


@pytest.mark.parametrize("name", ["utm", "utm-origin", "lat-lng"])
def test_a_proof_holds_on_a_real_site(name):
    assert FLAT * 0.999 < uavfl.solve(site(name), certify=True).lower_bound <= FLAT * (1 + 1e-6)


def test_without_an_area_the_uav_is_not_confined():
    two_ends = {"uav.slots": 4, "uav.start": ["-900 m", "0 m"], "uav.end": ["-900 m", "0 m"], "uav.max_step": "200 m"}
    result = uavfl.solve(uavfl.load(site("no-area"), two_ends))
    assert result.plan.uav_m[:, 0].max() == pytest.approx(-500, abs=2)
    assert result.site.size_m is None
    assert not uavfl.simulate(uavfl.load(site("no-area"), two_ends)).twin.late
    with pytest.raises(uavfl.BadInput, match=r"layouts need area\.size"):
        uavfl.sweep(site("no-area"), layouts=2)
    with pytest.raises(uavfl.BadInput, match=r"devices\.count needs area\.size"):
        site("no-area", devices__file=None, devices__count=3)


def test_points_of_the_uav_are_given_in_degrees_too(tmp_path):
    there = {"latitude": LATITUDE[1], "longitude": LONGITUDE[1]}
    scenario = site(uav__start=HOME, uav__end=there, uav__slots=3, uav__max_step="500 m")
    assert scenario.uav.end == pytest.approx(scenario.devices.position[1, :2])
    assert math.dist(scenario.uav.start, scenario.uav.end) == pytest.approx(
        WGS84.inv(HOME["longitude"], HOME["latitude"], LONGITUDE[1], LATITUDE[1])[2]
    )
    pinned = site("slope-above-sea", uav__path=[there | {"altitude": "80 m"}], area__size="2 km", area__origin=HOME)
    assert uavfl.solve(pinned).uav_deg[0] == pytest.approx([LATITUDE[1], LONGITUDE[1]], abs=1e-9)
    for one in (scenario, pinned):
        one.save(tmp_path / "s.mat")
        again = uavfl.solve(uavfl.load(tmp_path / "s.mat"))
        assert (again.objective, again.binding) == (uavfl.solve(one).objective, uavfl.solve(one).binding)
    assert parse_override("uav.position={latitude=52.2, longitude=6.8, altitude=80 m}")[1] == {
        "latitude": 52.2,
        "longitude": 6.8,
        "altitude": "80 m",
    }


@pytest.mark.parametrize(
    ("name", "start", "message"),
    [
        ("lat-lng", ["0 m", "0 m"], "given in degrees, so expected a point such as { latitude = 52.2"),
        ("clean", HOME, "given in metres"),
        ("lat-lng", {"latitude": 6.85, "longitude": 52.24}, "swapped?"),
        ("lat-lng", {"lat": 52.24, "lon": 6.85}, "expected a point such as"),
        ("utm", ["0 m", "0 m"], "km from the nearest device; it must be in their coordinates"),
    ],
)
def test_a_point_on_another_map_is_refused(name, start, message):
    with pytest.raises(uavfl.BadInput, match=rf"uav\.start.*{re.escape(message)}"):
        site(name, uav__start=start, uav__max_step="1 km")


def test_studies_run_on_a_site_in_degrees():
    flying = site(uav__start=HOME, uav__end=HOME, uav__slots=2, uav__max_step="900 m", area__size="2 km")
    rows = uavfl.sweep(flying, schemes=["hover-centre", "straight-path"]).table.set_index("scheme")
    assert rows.loc["optimised", "objective_j"] == pytest.approx(uavfl.solve(flying).objective)
    assert rows.loc["straight-path", ["uav_x_m", "uav_y_m"]].tolist() == pytest.approx(flying.uav.start)
    layouts = uavfl.sweep(flying, {"devices.count": [3, 8]}, layouts=2).table
    assert (layouts["status"] == "optimal").all()
    assert layouts[["uav_x_m", "uav_y_m"]].abs().max().max() < 1200


@pytest.mark.parametrize(
    ("north", "east"),
    [
        ("Latitude", "Longitude"),
        ("lat", "lon"),
        ("LAT", "LONG"),
        ("Latitude (°N)", "Longitude (°E)"),
        ("lat [deg]", "lng [deg]"),
        ("latitude_deg", "longitude_deg"),
        ("decimalLatitude", "decimalLongitude"),
        ("stop_lat", "stop_lon"),
        ("location.latitude", "location.longitude"),
        ("GPS Lat (WGS84)", "GPS Long (WGS84)"),
        ('"lat"', '"lon"'),
        ("# lat", "lon"),
    ],
)
def test_the_usual_headings(table, north, east):
    assert_same_site(table({north: LATITUDE, east: LONGITUDE}))


@pytest.mark.parametrize(
    ("text", "degrees"),
    [
        ("52,236", 52.236),
        ("52.25° N", 52.25),
        ("S 33.5", -33.5),
        ("−33.5", -33.5),
        ("52°14'24\"N", 52.24),
        ("33 30 S", -33.5),
        ("-0:30:00", -0.5),
        ("6.8 E", None),
        ("-33 S", None),
        ("52°61'", None),
        ("52.235.914", None),
        ("52.2 6.8", None),
    ],
)
def test_ways_to_write_a_latitude(text, degrees):
    assert read_degrees(text, "NS") == pytest.approx(degrees)


def test_a_real_export_loads_and_says_what_it_left_out(table):
    numbers = [3, 1, 4, 1, 5, 9]
    scenario = table(
        [
            ("X", LONGITUDE),
            ("Y", LATITUDE),
            ("Name", ["gate", "barn", "gate", "", "gate (2)", "gate"]),
            ("name", "abcdef"),
            ("long_name", "abcdef"),
            ("Latitude", LATITUDE),
            ("Longitude", LONGITUDE),
            ("lat_error", numbers),
            ("Height", [2, "", "", 10, "", 3]),
            ("data", ["PM2.5"] * 6),
            *((heading, numbers) for heading in ("Battery (%)", "battery_level", "RSSI [dBm]", "max_temp", "x_min")),
        ]
    )
    assert_same_site(scenario)
    assert scenario.devices.names == ("gate", "barn", "gate (3)", "device-4", "gate (2)", "gate (4)")
    assert np.isinf(scenario.devices.battery).all()
    [check] = uavfl.solve(scenario).checks
    assert all(f"'{heading}'" in check for heading in ("X", "Height", "data", "Battery (%)", "x_min", "long_name"))
    assert "'Latitude'" not in check


def test_positions_in_metres_win_over_degrees_beside_them(table):
    scenario = table({"lat": LATITUDE, "lon": LONGITUDE, "x [m]": CLEAN[:, 0], "y [m]": CLEAN[:, 1]})
    assert scenario.devices.position[:, :2].tolist() == CLEAN.tolist()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({3: ("", "")}, "row 5, column 'lat': the cell is empty, so this device has no position"),
        ({3: ("NA", "NA")}, "row 5, column 'lat': expected a latitude"),
        ({2: (0, 0)}, "row 4 of .* is at \\(0, 0\\), 5,8"),
        (dict.fromkeys(range(1, 5), (0, 0)), "row 3 of .*\\(4 devices are that far\\)"),
        ({5: (6.85, 52.24)}, "row 7 of .* is at \\(6.85, 52.24\\)"),
        ({0: (152.2, 6.8)}, "row 2, .*swapped"),
    ],
)
def test_a_row_without_a_true_position_is_refused_by_its_number(table, changes, message):
    rows = [changes.get(i, row) for i, row in enumerate(zip(LATITUDE, LONGITUDE, strict=True))]
    with pytest.raises(uavfl.BadInput, match=message):
        table({"id": range(6)} | dict(zip(("lat", "lon"), zip(*rows, strict=True), strict=True)))


def test_a_zero_among_map_coordinates_is_refused(table):
    x, y = np.vstack([CLEAN + np.array([352e3, 5789e3]), (0, 0)]).T
    with pytest.raises(uavfl.BadInput, match=r"row 8 of .* is at \(0, 0\)"):
        table({"x [m]": x, "y [m]": y})


def test_devices_columns_names_what_is_read(table):
    columns = {"Easting": CLEAN[:, 0] / 1e3, "northing (m)": CLEAN[:, 1], "max_cpu": [0] * 6, "Tag": "abcdef"}
    named = {"x": "easting [km]", "y": "northing", "name": "tag"}
    scenario = table(columns, devices__columns=named)
    assert scenario.devices.position[:, :2] == pytest.approx(CLEAN)
    assert (scenario.devices.names, uavfl.solve(scenario).checks) == (tuple("abcdef"), ())
    swapped = uavfl.load(scenario, {"devices.columns": {"y": "easting [km]", "x": "northing"}})
    assert swapped.devices.position[:, 1::-1] == pytest.approx(CLEAN)
    assert_same_site(table({"X": LONGITUDE, "Y": LATITUDE}, devices__columns={"latitude": "Y", "longitude": "X"}))
    for wrong, message in [
        ({"x": "eastng [m]"}, "no column is headed 'eastng'"),
        ({"y": "northing [ft]"}, "is headed 'northing (m)'"),
        ({"x": "easting"}, "the heading needs a unit"),
        ({"east": "easting [m]"}, "'east' is not a key"),
    ]:
        with pytest.raises(uavfl.BadInput, match=re.escape(message)):
            table(columns, devices__columns=named | wrong)


def test_geojson_takes_its_positions_from_the_geometry(geojson):
    def properties(i):
        return {"lat": round(LATITUDE[i], 2), "x": i, "height": [None, 2][i % 2], "max_cpu_GHz": 1 + i, "tags": {}}

    scenario = geojson(points(LONGITUDE, LATITUDE), properties)
    assert_same_site(scenario)
    assert scenario.devices.max_cpu == pytest.approx(np.arange(1, 7) * 1e9)
    assert "'height'" in uavfl.solve(scenario).checks[0]
    assert_same_site(geojson([{"type": "MultiPoint", "coordinates": np.c_[LONGITUDE, LATITUDE].tolist()}]))
    utm = Transformer.from_crs(4326, 32632, always_xy=True).transform(LONGITUDE, LATITUDE)
    assert_same_site(geojson(points(*utm), more={"crs": {"properties": {"name": "urn:ogc:def:crs:EPSG::32632"}}}))
    for geometry, message in [(None, "it has no position"), ({"type": "Polygon"}, "expected a Point, got 'Polygon'")]:
        with pytest.raises(uavfl.BadInput, match=f"feature 7: {message}"):
            geojson([*points(LONGITUDE, LATITUDE), geometry])


def test_heights_above_the_sea_count_from_the_ground(table):
    slope = {"lat": LATITUDE, "lon": LONGITUDE}
    for heading in ("Elevation (m)", "altitude [m a.s.l.]", "elev\uff08masl\uff09"):
        assert_same_site(
            table(slope | {heading: [f"{height + 1500:,.1f}".replace(",", " ") for height in HEIGHTS]}), HEIGHTS
        )
    assert_same_site(table(slope | {"alt_ft": (HEIGHTS + 1500) / 0.3048}, area__ground="1490 m"), HEIGHTS + 10)
    assert_same_site(site("slope-above-sea", devices__z="2 m"), 2)
    assert site("underground", area__ground="412 m").devices.position[:3, 2].tolist() == [0, 1, 2]
    assert site("clean", area__ground="412 m").devices.position[:, 2].tolist() == [0] * 6
    gaps = table(slope | {"elevation [m]": [410, "", 412, "NA", 400, -9999]})
    assert_same_site(gaps, [-2, 0, 0, 0, -12, 0])
    assert "3 of 6 devices, first in row 3" in uavfl.solve(gaps).checks[0]
    assert "above the take-off level, which is 412 m above the sea" in run("solve", SITES / "above-sea.toml").stdout


def test_the_uav_is_never_put_under_the_ground(table):
    for scenario in ("dang-shin", "pinned"):
        done = run("solve", scenario, "--set", "devices.z=1100 m")
        assert (done.exit_code, "area.ground" in done.stderr) == (2, True)
    with pytest.raises(uavfl.BadInput, match=r"area\.ground"):
        table({"lat": LATITUDE, "lon": LONGITUDE, "z [m]": [412, 413, "", 415, "", 417]})
    [check] = uavfl.solve(site(devices__z=["0 m"] * 5 + ["150 m"])).checks
    assert check.startswith("devices.z puts 'device-6' at 150 m above")


@pytest.mark.parametrize("path", [r"C:\Users\me\sensors.csv", r"data\new.csv", r"D:\data\x.csv"])
def test_a_windows_path_gets_the_way_to_write_it(tmp_path, path):
    (tmp_path / "s.toml").write_text((SITES / "clean.toml").read_text().replace("clean.csv", path))
    with pytest.raises(uavfl.BadInput, match=re.escape(r"file = 'C:\data\sensors.csv'")):
        uavfl.load(tmp_path / "s.toml")


def test_a_site_in_metres_does_not_import_pyproj():
    code = "import sys, uavfl; uavfl.solve(uavfl.load(sys.argv[1])).to_dict(); sys.exit('pyproj' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, SITES / "utm.toml"], check=True, timeout=60)


DEGREES = {"lat": LATITUDE, "lon": LONGITUDE}
HILL = DEGREES | {"elevation [m]": [1100, 1140, 1180, 1120, 1150, 1110]}


def checks_of(scenario):
    return "\n".join(input_checks(scenario))


def test_heights_from_the_take_off_level_are_not_put_under_area_ground(table):
    with pytest.raises(uavfl.BadInput, match=r"1,178 m below the take-off level.*leave out area\.ground"):
        uavfl.load(site(devices__z="2 m"), {"area.ground": "1180 m"})
    with pytest.raises(uavfl.BadInput, match="1,178 m below"):
        table(HILL | {"z [m]": [2] * 6}, area__ground="1180 m")
    assert "area.ground puts every device at least 38 m below" in checks_of(site(devices__z="2 m", area__ground="40 m"))
    assert "at least 398 m below" in checks_of(site(devices__elevation="2 m", area__ground="400 m"))
    assert checks_of(table(HILL, area__ground="1200 m")) == ""


def test_an_elevation_of_zero_is_no_fix(table, geojson):
    heights = [1100, 0, 1180, 1120, 1150, 1110]
    with pytest.raises(uavfl.BadInput, match=r"is 0 for row 3 of .* 1100 to 1180 m.*write 0\.01 m"):
        table(DEGREES | {"elevation [m]": heights})
    with pytest.raises(uavfl.BadInput, match="is 0 for feature 2 of"):
        geojson(points(LONGITUDE, LATITUDE, heights))
    assert table(DEGREES | {"elevation [m]": [1100, 0.01, *heights[2:]]}).devices.position[1, 2] == -1179.99
    assert "is 0 for row 3" in checks_of(table(DEGREES | {"elevation [m]": [40, 0, 41, 45, 39, 42]}))
    assert checks_of(table(DEGREES | {"elevation [m]": [30, 0, 110, 250, 60, 42]})) == ""


def test_a_height_that_is_left_out_is_named(table, geojson, tmp_path):
    both = geojson(points(LONGITUDE, LATITUDE, HILL["elevation [m]"]), lambda _: {"z_m": 2})
    assert "gives z, so its 'elevation [m]' is left out" in checks_of(both)
    table(HILL)
    (tmp_path / "s.toml").write_text((SITES / "lat-lng.toml").read_text().replace("lat-lng.csv", "t.csv") + 'z = "2 m"')
    assert "devices.z is left out, as the table gives devices.elevation" in checks_of(uavfl.load(tmp_path / "s.toml"))


def test_an_altitude_from_the_sea_is_doubted(table):
    assert re.match(r"uav\.altitude keeps .* write 80 m", checks_of(table(HILL, uav__altitude="1260 m")))
    assert checks_of(site(devices__elevation="20 m")) == ""


@pytest.mark.parametrize(("ground", "top"), [("1100 m", "80 m"), ("900 m", "280 m")])
def test_a_given_ground_is_not_asked_for_again(table, ground, top):
    with pytest.raises(uavfl.BadInput, match=f"raise .* above .*{top}") as fault:
        table(HILL, area__ground=ground)
    assert "give" not in str(fault.value).rpartition(".csv")[2]


def test_a_result_keeps_its_place_on_earth(table, tmp_path):
    result = uavfl.solve(table(HILL))
    moved = table(HILL | {"lat": LATITUDE + 0.05}, area__ground="1190 m")
    for name in ("r.json", "r.mat"):
        result.save(tmp_path / name)
    for source in (result, result.to_dict(), tmp_path / "r.json", tmp_path / "r.mat"):
        waypoints = read_plan(source, moved).uav_m
        assert to_degrees(moved.area.centre, waypoints) == pytest.approx(result.uav_deg, abs=1e-9)
        assert waypoints[:, 2] == pytest.approx(result.plan.uav_m[:, 2] - 10)
    assert not uavfl.verify(table(HILL | {"lat": LATITUDE + 0.05}), result).valid
    assert read_plan(result, table(HILL)).uav_m.tolist() == result.plan.uav_m.tolist()
    assert uavfl.solve(moved, start=result).history.uav_m[0, 0, 1] < -4000
    with pytest.raises(uavfl.BadInput, match="of a site in degrees, but the scenario's devices are in metres"):
        uavfl.verify(site("clean"), result)
    with pytest.raises(uavfl.BadInput, match="of a site in metres"):
        uavfl.verify(moved, uavfl.solve(site("clean")))
    with pytest.raises(uavfl.BadInput, match=r"site\.centre_deg: expected 2 numbers"):
        read_plan(result.to_dict() | {"site": {"centre_deg": "north"}}, moved)


@pytest.mark.parametrize(
    ("text", "named", "message"),
    [
        ("x [m],y [m]\n6.84,52.23\n6.85,52.24\n6.86,52.22", None, "look like degrees"),
        ("x [m],y [m]\n6.841,52.231\n6.852,52.243\n0,0", None, "look like degrees"),
        ("lat,lon\n0,0\n0,0", None, "are 0 in every row"),
        ("E,N\n1,2\n30,40", {"x": "E [m]", "y": "E [m]"}, "one column for two coordinates"),
        ("E,N\n1,2\n30,40", {"x": "E", "y": "N"}, 'as in x = "E [m]"'),
        ("x [m],y [m],lat,lon\n1113195,8399738,60,10\n1114430,8401987,60.0101,10.0111", None, "2 times as far"),
        ("45.19031,5.71\n45.192,5.72", None, "add that line above its first row"),
        ("45.19031,5.71\n45.192,5.72", {"latitude": "45.19031", "longitude": "5.71"}, "give the table a header line"),
        ("lat,lon,tag,h\n52.1,6.8,a,3", {"elevation": "h [m]"}, "must name both columns of the positions too"),
        ("lat,lon,sample\n52.1,6.8,30", None, 'devices.columns, as in { latitude = "lat", longitude = "lon" }'),
        ("lat,lon,facing\n52.1,6.8,W\n52.11,6.8,E", None, "'facing': if it is the hemisphere"),
        ("lat,NS,lon,EW\n-33.2,N,70.8,W", None, "row 2, column 'lat'"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(tmp_path, text, named, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(uavfl.BadInput, match=re.escape(message)):
        site(devices__file=tmp_path / "t.csv", devices__columns=named)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("lat,NS,lon,EW\n33.241,S,70.851,W", None),
        ("lat,a,lon,b\n-33.241,s,70.851,West", None),
        ("lat,lon,N/S,E/W\n33.241,70.851,S,W", None),
        ("GPSLatitudeRef,GPSLatitude,GPSLongitudeRef,GPSLongitude\nS,33.241,W,70.851", None),
        ("p,NS,q,EW\n33.241,S,70.851,W", {"latitude": "p", "longitude": "q"}),
        ("lat,broken,lon\n-33.241,N,-70.851", None),
    ],
)
def test_a_hemisphere_in_its_own_column(tmp_path, text, named):
    (tmp_path / "t.csv").write_text(text)
    scenario = site(devices__file=tmp_path / "t.csv", devices__columns=named)
    assert scenario.area.centre[:2] == pytest.approx((-33.241, -70.851))


def test_eastings_and_northings(table):
    metres = {"Northing (m)": CLEAN[:, 1], "easting_m": CLEAN[:, 0]}
    assert table(metres).devices.position[:, :2].tolist() == CLEAN.tolist()
    assert_same_site(table(metres | DEGREES))
    rounded = {"lat": LATITUDE.round(2), "lon": LONGITUDE.round(2), "x [m]": CLEAN[:, 0], "y [m]": CLEAN[:, 1]}
    for scenario in (
        table(rounded),
        table({"n": range(6), "N": CLEAN[:, 1], "E": CLEAN[:, 0]}, devices__columns={"x": "E [m]", "y": "N [m]"}),
    ):
        assert scenario.devices.position[:, :2].tolist() == CLEAN.tolist()


def test_columns_that_cannot_be_keys_are_left_out(table):
    scenario = table(DEGREES | {heading: range(1, 7) for heading in ("battery (mAh)", "sample", "Power (kW)")})
    assert "left out: 'battery (mAh)', 'sample', 'Power (kW)'" in checks_of(scenario)
    assert "row named '# f', which is read as a device" in checks_of(table({"name": [*"abcde", "# f"]} | DEGREES))


def test_a_wide_site_in_metres_is_doubted(table):
    assert "devices.x and devices.y span 60 km" in checks_of(table({"x [km]": [0, 30, 60], "y [km]": [0, 9, 0]}))


def test_map_coordinates_in_geojson_need_a_crs(geojson):
    with pytest.raises(uavfl.BadInput, match='"crs": '):
        geojson(points([352000], [5789000]))


def test_a_point_in_the_wrong_place_is_told_how_far():
    path = [HOME | {"altitude": "80 m"}, {"latitude": 6.84, "longitude": 52.23, "altitude": "80 m"}]
    with pytest.raises(uavfl.BadInput, match=r"uav\.path: entry 2 is .* swapped"):
        site(uav__path=path)
    south = HOME | {"latitude": HOME["latitude"] - 0.001}
    with pytest.raises(uavfl.BadInput, match=r"uav\.start: .*area\.origin.* got one 111\.\d+ m outside it"):
        site(area__size="2 km", area__origin=HOME, uav__start=south, uav__max_step="1 km")
    with pytest.raises(uavfl.BadInput, match=r"0 to 2000 m .*area\.origin"):
        site("utm", area__size="2 km", uav__start=["352000 m", "5789000 m"], uav__max_step="1 km")
