"""scikit-learn's base classes. `bases.pyi` gives them the types that scikit-learn doesn't."""

from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin


class ScikitLearnBase(ClusterMixin, BaseEstimator): ...


class ScikitLearnTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin): ...
