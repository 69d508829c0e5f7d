"""An analysis of a network, as tables and as plots."""

import io
from typing import Any

from denoisecli.errors import DenoiseError, missing_extra
from denoisecli.report.results import printable, table


def as_tables(found: dict[str, Any]) -> str:
    field = found["receptive_field"]
    parts = [
        f"{printable(found['model'])}\n"
        f"parameters       {found['parameters']:,}\n"
        f"cost             {found['macs_per_pixel'] / 1000:.1f} kMAC per pixel, on a tile of {found['tile']}\n"
        f"receptive field  {f'{field}×{field} pixels' if field else 'the whole tile'}\n"
        f"at σ {found['sigma']:<12g}{found['psnr']:.2f} dB, SSIM {found['ssim']:.4f}"
    ]
    if gates := found["gates"]:
        header = ["skip", "learned α", *(f"α = {point['alpha']:g}" for point in gates[0]["sweep"])]
        lines = [
            [str(gate["skip"]), f"{gate['alpha']:.3f}", *(f"{p['psnr']:.2f}/{p['ssim']:.3f}" for p in gate["sweep"])]
            for gate in gates
        ]
        parts.append("Gates, shallowest first, and PSNR/SSIM as each one alone is swept\n" + table(header, lines))
    if layers := found["filters"]:
        header = ["layer", *(f"{frequency:.2f}" for frequency in layers[0]["frequencies"]), "strongest filters"]
        lines = [
            [layer["layer"], *(f"{v:.2f}" for v in layer["profile"]), " ".join(str(t["filter"]) for t in layer["top"])]
            for layer in layers
        ]
        parts.append("Relative response by radial frequency, in cycles per sample\n" + table(header, lines))
    if found["attention"]:
        keys = ("regions", "pixels", "region_candidates")
        lines = [[f"1/{row['scale']}", *(f"{row[key]:.1%}" for key in keys)] for row in found["attention"]]
        header = ["scale", "to regions", "to pixels", "regions among candidates"]
        parts.append("Where SDCA's attention goes\n" + table(header, lines))
    return "\n\n".join(parts)


def _plot_gates(figure: Any, gates: list[dict[str, Any]]) -> None:
    learned, *sweeps = figure.subplots(1, 3)
    learned.bar(
        [str(g["skip"]) for g in gates], [g["alpha"] for g in gates], color=[f"C{n}" for n in range(len(gates))]
    )
    learned.set(title="Learned gates", xlabel="skip, shallowest first", ylabel="α")
    for axes, metric in zip(sweeps, ("psnr", "ssim"), strict=True):
        for gate in gates:
            axes.plot([p["alpha"] for p in gate["sweep"]], [p[metric] for p in gate["sweep"]], marker="o")
        axes.set(title=f"{metric.upper()} as one gate is swept", xlabel="α")


def _plot_filters(figure: Any, layers: list[dict[str, Any]]) -> None:
    left, right = figure.subfigures(1, 2)
    axes = left.subplots()
    for layer in layers:
        axes.plot(layer["frequencies"], layer["profile"], label=layer["layer"])
    axes.set(title="Radial frequency profiles", xlabel="cycles per sample", ylabel="relative response")
    axes.legend(fontsize="x-small", ncols=2)
    right.suptitle("Spectra of each layer's strongest filters")
    grid = right.subplots(max(len(layer["top"]) for layer in layers), len(layers), squeeze=False)
    for column, layer in zip(grid.T, layers, strict=True):
        column[0].set_title(layer["layer"].removeprefix("encoders."), fontsize="small")
        for cell, top in zip(column, layer["top"], strict=False):
            cell.imshow(top["spectrum"], cmap="magma")
            cell.set_axis_off()


def _plot_attention(figure: Any, rows: list[dict[str, Any]]) -> None:
    axes, scales = figure.subplots(), [f"1/{row['scale']}" for row in rows]
    axes.barh(scales, [row["regions"] for row in rows], label="to regions")
    axes.barh(scales, [row["pixels"] for row in rows], left=[row["regions"] for row in rows], label="to pixels")
    axes.plot([row["region_candidates"] for row in rows], scales, "k|", markersize=30, label="regions among candidates")
    axes.set(title="Where SDCA's attention goes", xlabel="share", ylabel="scale")
    axes.legend(markerscale=0.3)


def as_plot(found: dict[str, Any], format: str) -> bytes:
    try:
        from matplotlib.figure import Figure
    except ModuleNotFoundError as error:
        raise DenoiseError(missing_extra("--plot", "plot")) from error
    painters = {"gates": _plot_gates, "filters": _plot_filters, "attention": _plot_attention}
    if not (keys := [key for key in painters if found[key]]):
        raise DenoiseError(f"{found['model']} has no gates, encoder filters or SDCA to plot")
    figure, file = Figure((12, 3.8 * len(keys)), layout="constrained"), io.BytesIO()
    for key, panel in zip(keys, figure.subfigures(len(keys), squeeze=False).flat, strict=True):
        painters[key](panel, found[key])
    figure.savefig(file, format=format)
    return file.getvalue()
