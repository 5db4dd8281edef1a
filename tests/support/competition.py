"""One case in each of the competition's layouts."""

from copy import deepcopy

LUNG = {
    "StudyUID": "1.2.3",
    "IsNotHumanBodyProb": 0.01,
    "IsStitchedProb": 0.02,
    "Prediction": {
        "Lesions": [
            {
                "LesionID": 1,
                "MalignancyScore": 85,
                "KeyPoints": [{"type": "NoduleCenter", "coord": [1, 0, 0], "confidence": 0.9}],
                "NoduleDensity": {
                    "predicted": "Solid",
                    "probabilities": {"Solid": 0.7, "GroundGlass": 0.3},
                },
                "NoduleLocation": {
                    "probabilities": {"LeftUpperLobe": {"Anterior": 0.8}, "Pleura": 0.2}
                },
                "AssociatedSigns": {"Spiculation": 0.9},
                "T_Staging": {"value": 2, "confidence": {"T1": 0.2, "T2": 0.8}},
            }
        ]
    },
}
# With every field that the organiser's text requires.
WHOLE_LUNG = deepcopy(LUNG)
WHOLE_LUNG["Prediction"]["Lesions"][0] |= {
    "NoduleLocation": {"predicted": "Pleura", "probabilities": {"Pleura": 1.0}},
    "NoduleSize": {"predicted": "MicroNodule", "probabilities": {"MicroNodule": 1.0}},
    "PathologyType": {"predicted": "Other", "probabilities": {"Other": 1.0}},
}
THYROID = {
    "StudyUID": "study",
    "Prediction": {
        "MaskFiles": ["n1.nii.gz"],
        "Nodules": [
            {
                "NoduleID": "n1",
                "MaskFile": "n1.nii.gz",
                "Detection": {"confidence": 0.7},
                "Malignancy": {"predicted": 0, "confidence": 0.9},
                "TI_RADS_Class": 3,
                "ExtrathyroidalExtension": 1,
                "LocationProbs": [0, 0, 0, 0, 0.1, 0, 0.9],
                "T_ClinSig": {"T": 1, "T_conf": 0.6},
            }
        ],
    },
}
CHEST_XRAY = {
    "AccessionNumber": "007",
    "Prediction": {
        "Detections": [
            {
                "LesionID": 1,
                "BBox_mm": [0, 0, 30, 30],
                "Finding": "Mass",
                "Confidence": 0.8,
                "AdditionalAttributes": {"MaxDiameter_mm": 33, "EffusionGrade": None},
            }
        ]
    },
}
