from mmdet_sar.models.heads.voting_gfl import VotingGFLHead

__all__ = ["VotingGFLHead"]
