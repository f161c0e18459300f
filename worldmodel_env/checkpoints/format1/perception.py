"""Converts the format-1 names of the encoder's settings and tensors."""

from typing import Any

_EXTRACTOR = r"^(encoder\.perception\.extractor)"
_SLOT_LAYER = r"^(encoder\.perception\.extractor\.slot_layers\.\d+)"
_TEMPORAL_LAYER = r"^(encoder\.perception\.extractor\.temporal_layers\.\d+)"
_DECODER = r"^(encoder\.perception\.\w+_decoder)"
_TRACKER = r"^(encoder\.tracker)"

TENSOR_RENAMES = [
    (r"^encoder\.slot_units\.", "encoder.slot_normalizer."),
    (r"^encoder\.proprio_units\.", "encoder.proprio_normalizer."),
    (r"^encoder\.solid$", "encoder.is_rigid"),
    (r"^encoder\.perception\.backdrop$", "encoder.perception.background_image"),
    (r"^encoder\.perception\.features\.dino\.axes$", "encoder.perception.features.dino.components"),
    # Decoders
    (r"^encoder\.perception\.decoder\.", "encoder.perception.feature_decoder."),
    (r"^encoder\.perception\.painter\.", "encoder.perception.image_decoder."),
    (rf"{_DECODER}\.identity$", r"\1.appearance_embedding"),
    (rf"{_DECODER}\.content\.", r"\1.slot_projection."),
    (rf"{_DECODER}\.place\.", r"\1.position_projection."),
    (rf"{_DECODER}\.paint\.1\.", r"\1.mlp."),
    # COMPAS extractor
    (rf"{_EXTRACTOR}\.template$", r"\1.background_features"),
    (rf"{_EXTRACTOR}\.keys\.", r"\1.key_mlp."),
    (rf"{_EXTRACTOR}\.places$", r"\1.position_embedding"),
    (rf"{_EXTRACTOR}\.token$", r"\1.initial_token"),
    (rf"{_SLOT_LAYER}\.query\.0\.", r"\1.query_norm."),
    (rf"{_SLOT_LAYER}\.query\.1\.", r"\1.query_projection."),
    (rf"{_SLOT_LAYER}\.update\.", r"\1.feed_forward."),
    (rf"{_TEMPORAL_LAYER}\.project\.0\.", r"\1.norm."),
    (rf"{_TEMPORAL_LAYER}\.project\.1\.", r"\1.qkv_projection."),
    (rf"{_TEMPORAL_LAYER}\.merge\.", r"\1.attention_output."),
    (rf"{_TEMPORAL_LAYER}\.feed\.", r"\1.feed_forward."),
    (rf"{_TEMPORAL_LAYER}\.lag_bias$", r"\1.relative_position_bias"),
    # Recurrent extractor
    (rf"{_EXTRACTOR}\.read\.", r"\1.key_value_projection."),
    (rf"{_EXTRACTOR}\.mean$", r"\1.initial_mean"),
    (rf"{_EXTRACTOR}\.log_deviation$", r"\1.initial_log_std"),
    (rf"{_EXTRACTOR}\.query\.", r"\1.query_projection."),
    (rf"{_EXTRACTOR}\.update\.", r"\1.gru."),
    (rf"{_EXTRACTOR}\.feed\.", r"\1.feed_forward."),
    # Tracker
    (rf"{_TRACKER}\.read\.0\.0\.", r"\1.input_projection."),
    (rf"{_TRACKER}\.remember\.", r"\1.gru."),
    (rf"{_TRACKER}\.decide\.", r"\1.correction_head."),
    (rf"{_TRACKER}\.view\.", r"\1.measurement_model."),
]
"""(pattern, replacement) pairs, applied in order to each tensor name."""

_TIME_ENCODINGS = {"lags": "relative", "sinusoids": "sinusoidal", "none": "none"}


def convert_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Convert "architecture.perception", in which every format-1 key is present."""
    return {
        "features": _convert_features(settings["features"]),
        "extractor": _convert_extractor(settings["extractor"], has_pixel_resolution=settings["fine"]),
        "feature_decoder_width": settings["decoder_width"],
        "num_feature_decoder_layers": settings["decoder_layers"],
        "image_decoder_width": settings["painter_width"],
        "tracker_width": settings["tracker_width"],
        "size_weight": settings["size_weight"],
        "shape_weight": settings["shape_weight"],
        "objective": "auxiliary_losses" if settings["shaped"] else "reconstruction",
    }


def _convert_features(features: dict[str, Any]) -> dict[str, Any]:
    return {
        "patch_size": features["patch"],
        "num_dino_blocks": features["dino_blocks"],
        "dino_channels": features["dino_channels"],
        "dino_mode": "distilled" if features["distilled"] else "frozen",
        "student_width": features["student_width"],
        "dino_weight": features["dino_weight"],
        "color_weight": features["colour_weight"],
    }


def _convert_extractor(extractor: dict[str, Any], has_pixel_resolution: bool) -> dict[str, Any]:
    sizes = {
        "num_slots": extractor["slots"],
        "width": extractor["width"],
        "window": extractor["window"],
        "num_heads": extractor["heads"],
    }
    if extractor["recurrent"]:
        # Format 1 required "template", "prototypes" and "geometric" to be false here, and ignored the other flags.
        return sizes | {
            "kind": "recurrent",
            "num_iterations": extractor["blocks"],
            "predictor": "statm" if extractor["statm"] else "transformer",
        }
    return sizes | {
        "kind": "compas",
        "num_blocks": extractor["blocks"],
        "representation": _convert_representation(extractor, has_pixel_resolution),
        "num_prototypes": extractor["shades"],
        "aggregation": "mean" if extractor["mean_update"] else "sum",
        "query_normalization": "layer_norm" if extractor["normed_query"] else "none",
        "position_encoding": "learned" if extractor["positional"] else "none",
        "time_encoding": _TIME_ENCODINGS[extractor["time"]],
        "slot_encoding": "learned" if extractor["slot_encoding"] else "none",
        "temporal_attention": "causal" if extractor["temporal"] else "none",
    }


def _convert_representation(extractor: dict[str, Any], has_pixel_resolution: bool) -> dict[str, Any]:
    if extractor["autoregressive"]:
        return {"kind": "autoregressive"}
    background = "none"
    if extractor["template"]:
        background = "static_with_prototypes" if extractor["prototypes"] else "static"
    if not extractor["geometric"]:
        return {"kind": "latent", "background": background}
    return {
        "kind": "geometric",
        "background": background,
        "angular_moments": "third_and_fourth" if extractor["skew"] else "fourth",
        "resolution": "pixel" if has_pixel_resolution else "patch",
    }
