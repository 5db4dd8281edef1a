"""Where each method was published."""

import re

WORKS = {
    "bootstrap": "Efron B, Tibshirani RJ. An Introduction to the Bootstrap. New York: Chapman & "
    "Hall; 1993.",
    "clusters": "Rutter CM. Bootstrap estimation of diagnostic accuracy with patient-clustered "
    "data. Acad Radiol 2000;7:413–419.",
    "gaffke": "Gaffke N. Three test statistics for a nonparametric one-sided hypothesis on the "
    "mean of a nonnegative variable. Math Methods Stat 2005;14:451–467.",
    "student": "Student. The probable error of a mean. Biometrika 1908;6:1–25.",
    "permutation": "Good P. Permutation, Parametric, and Bootstrap Tests of Hypotheses. 3rd ed. "
    "New York: Springer; 2005.",
    "sequential": "Besag J, Clifford P. Sequential Monte Carlo p-values. Biometrika "
    "1991;78:301–304.",
    "holm": "Holm S. A simple sequentially rejective multiple test procedure. Scand J Stat "
    "1979;6:65–70.",
    "delong": "DeLong ER, DeLong DM, Clarke-Pearson DL. Comparing the areas under two or more "
    "correlated receiver operating characteristic curves: a nonparametric approach. Biometrics "
    "1988;44:837–845.",
    "hungarian": "Kuhn HW. The Hungarian method for the assignment problem. Nav Res Logist Q "
    "1955;2:83–97.",
    "dice": "Dice LR. Measures of the amount of ecologic association between species. Ecology "
    "1945;26:297–302.",
    "hausdorff": "Huttenlocher DP, Klanderman GA, Rucklidge WJ. Comparing images using the "
    "Hausdorff distance. IEEE Trans Pattern Anal Mach Intell 1993;15:850–863.",
    "surface_dice": "Nikolov S, Blackwell S, Zverovitch A, et al. Clinically applicable "
    "segmentation of head and neck anatomy for radiotherapy: deep learning algorithm development "
    "and validation study. J Med Internet Res 2021;23:e26151.",
    "bland_altman": "Bland JM, Altman DG. Statistical methods for assessing agreement between two "
    "methods of clinical measurement. Lancet 1986;1:307–310.",
    "auc": "Hanley JA, McNeil BJ. The meaning and use of the area under a receiver operating "
    "characteristic (ROC) curve. Radiology 1982;143:29–36.",
    "froc": "Bunch PC, Hamilton JF, Sanderson GK, Simmons AH. A free-response approach to the "
    "measurement and characterization of radiographic-observer performance. J Appl Photogr Eng "
    "1978;4:166–171.",
    "cpm": "Niemeijer M, Loog M, Abràmoff MD, Viergever MA, Prokop M, van Ginneken B. On combining "
    "computer-aided detection systems. IEEE Trans Med Imaging 2011;30:215–223.",
    "average_precision": "Everingham M, Van Gool L, Williams CKI, Winn J, Zisserman A. The PASCAL "
    "Visual Object Classes (VOC) challenge. Int J Comput Vis 2010;88:303–338.",
    "coco": "Lin TY, Maire M, Belongie S, et al. Microsoft COCO: common objects in context. In: "
    "Computer Vision – ECCV 2014. Cham: Springer; 2014:740–755.",
    "decision": "Vickers AJ, Elkin EB. Decision curve analysis: a novel method for evaluating "
    "prediction models. Med Decis Making 2006;26:565–574.",
    "calibration": "Van Calster B, McLernon DJ, van Smeden M, Wynants L, Steyerberg EW. "
    "Calibration: the Achilles heel of predictive analytics. BMC Med 2019;17:230.",
    "wilson": "Wilson EB. Probable inference, the law of succession, and statistical inference. "
    "J Am Stat Assoc 1927;22:209–212.",
    "kappa": "Cohen J. Weighted kappa: nominal scale agreement with provision for scaled "
    "disagreement or partial credit. Psychol Bull 1968;70:213–220.",
    "ranking": "Wiesenfarth M, Reinke A, Landman BA, et al. Methods and open-source toolkit for "
    "analyzing and visualizing challenge results. Sci Rep 2021;11:2369.",
    "obuchowski": "Obuchowski NA, Rockette HE. Hypothesis testing of diagnostic accuracy for "
    "multiple readers and multiple tests: an ANOVA approach with dependent observations. Commun "
    "Stat Simul Comput 1995;24:285–308.",
    "hillis": "Hillis SL. A comparison of denominator degrees of freedom methods for multiple "
    "observer ROC analysis. Stat Med 2007;26:596–619.",
    "power": "Hillis SL, Obuchowski NA, Berbaum KS. Power estimation for multireader ROC methods: "
    "an updated and unified approach. Acad Radiol 2011;18:129–142.",
    "wafroc": "Chakraborty DP, Berbaum KS. Observer studies involving detection and localization: "
    "modeling, analysis, and validation. Med Phys 2004;31:2313–2330.",
    "non_inferiority": "Chen W, Petrick NA, Sahiner B. Hypothesis testing in noninferiority and "
    "equivalence MRMC ROC studies. Acad Radiol 2012;19:1158–1165.",
}


class Citations:
    """Numbers the works in the order in which a text first cites them.

    >>> cite = Citations()
    >>> cite("We corrected.", "holm"), cite("Dice", "dice", "holm"), len(cite.references)
    ('We corrected [1].', 'Dice [1, 2]', 2)
    """

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def __call__(self, text: str, *works: str) -> str:
        """The text, with the works' numbers before its full stop."""
        if not works:
            return text
        numbers = sorted({self._numbers.setdefault(each, len(self._numbers) + 1) for each in works})
        return re.sub("([.。]?)$", rf" {numbers}\1", text, count=1)

    @property
    def references(self) -> list[str]:
        return [WORKS[name] for name in self._numbers]
